# Starlark only: finding system libraries, and building with no downloads.

config_setting(
    name = "x86_64",
    values = {"cpu": "k8"},
    visibility = ["//visibility:public"],
)
