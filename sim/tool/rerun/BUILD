load("//bazel:cc.bzl", "fisim_library", "fisim_test")

package(default_visibility = ["//sim:tool"])

fisim_library(
    name = "rerun",
    srcs = [
        "compare.cc",
        "rerun.cc",
        "results.cc",
    ],
    hdrs = [
        "compare.h",
        "rerun.h",
        "results.h",
    ],
    hot = False,
    deps = [
        "//sim/tool/launch:family",
        "//sim/util:file",
        "//sim/util:text",
        "@fisim_system//:json",
        "@fisim_system//:xml",
    ],
)

fisim_test(
    name = "rerun_test",
    srcs = ["rerun_test.cc"],
    deps = [":rerun"],
)
