load("//bazel:cc.bzl", "fisim_library", "fisim_test")

package(
    default_testonly = True,
    default_visibility = ["//sim/watch/check:__pkg__"],
)

fisim_library(
    name = "rig",
    srcs = ["rig.cc"],
    hdrs = ["rig.h"],
    hot = False,
    deps = [
        "//sim/fabric/provider",
        "//sim/watch/check:checker",
    ],
)

fisim_library(
    name = "optimized",
    srcs = ["optimized.cc"],
    deps = [":rig"],
)

fisim_library(
    name = "cases",
    srcs = glob(["*_cases.cc"]),
    hot = False,
    deps = [
        ":optimized",
        ":rig",
        "//sim/watch/check:sleepers",
    ],
)

fisim_library(
    name = "free_early",
    srcs = ["free_early.cc"],
    hot = False,
    deps = [":rig"],
)

fisim_test(
    name = "plain_test",
    srcs = ["plain_test.cc"],
    deps = [
        ":rig",
        "//sim/fabric/profile:load",
    ],
)
