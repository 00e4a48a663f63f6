load("//bazel:cc.bzl", "fisim_library")

# Puts the hook together for a process, as //sim/run:plugin does the simulator.
fisim_library(
    name = "hook",
    srcs = [
        "hook.cc",
        "nesting.cc",
        "nesting.h",
        "watchdog.cc",
        "watchdog.h",
    ],
    hot = False,
    visibility = ["//sim/provider:__pkg__"],
    deps = [
        "//sim/run:monitor",
        "//sim/run:plugin",
        "//sim/util:mutex",
        "//sim/util:thread",
        "//sim/watch/check:json",
        "//sim/watch/hook:interface",
        "//sim/watch/hook:relay",
    ],
    alwayslink = True,
)
