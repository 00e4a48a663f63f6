load("//bazel:cc.bzl", "fisim_library")

# Makes a GoogleTest test of a case, in this process or over a cluster.
fisim_library(
    name = "gtest",
    srcs = [
        "failure_catcher.cc",
        "test.cc",
    ],
    hot = False,
    visibility = ["//shim:__pkg__"],
    deps = [
        "//shim:case",
        "//shim/cluster",
        "//sim/tool/search",
        "@fisim_system//:gmock",
    ],
    # The case library calls CatchFailures.
    alwayslink = True,
)
