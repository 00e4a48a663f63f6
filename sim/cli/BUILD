load("//bazel:cc.bzl", "fisim_binary", "fisim_library")

fisim_library(
    name = "command",
    hdrs = [
        "command.h",
        "subcommands.h",
    ],
    deps = ["@fisim_system//:absl"],
)

fisim_library(
    name = "faults",
    srcs = ["faults.cc"],
    hot = False,
    deps = [
        ":command",
        "//sim/choice",
    ],
)

fisim_library(
    name = "view",
    srcs = ["view.cc"],
    hot = False,
    deps = [
        ":command",
        "//sim/choice:file",
        "//sim/trace/view",
    ],
)

fisim_library(
    name = "profile",
    srcs = ["profile.cc"],
    hot = False,
    deps = [
        ":command",
        "//sim/profile:compare",
        "//sim/profile:import",
        "//sim/profile:load",
        "//sim/profile/probe",
    ],
)

fisim_library(
    name = "main",
    srcs = ["main.cc"],
    hot = False,
    deps = [
        ":command",
        "@fisim_system//:cli11",
    ],
    alwayslink = True,
)

fisim_binary(
    name = "fi_sim",
    srcs = ["subcommands.cc"],
    hot = False,
    visibility = ["//visibility:public"],
    deps = [
        ":command",
        ":faults",
        ":main",
        ":profile",
        ":view",
    ],
)
