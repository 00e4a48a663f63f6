sh_library(
    name = "harness",
    testonly = True,
    srcs = ["harness.sh"],
    visibility = ["//visibility:public"],
)
