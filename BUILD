alias(
    name = "plugin",
    actual = "//sim/provider:libsim-fi.so",
    visibility = ["//visibility:public"],
)

exports_files(["docs/fidelity.md"])
