load("//bazel:cc.bzl", "fisim_library")

package(default_visibility = ["//sim:simulator"])

fisim_library(
    name = "engine",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//include:headers",
        "//sim/api",
        "//sim/choice",
        "//sim/choice:order",
        "//sim/profile:address",
        "//sim/profile:negotiate",
        "//sim/wire",
        "@fisim_system//:xxhash",
    ],
)
