load("//bazel:cc.bzl", "fisim_library", "fisim_test")

package(default_visibility = ["//sim:simulator"])

fisim_library(
    name = "family",
    srcs = ["family.cc"],
    hdrs = ["family.h"],
    hot = False,
    deps = ["@fisim_system//:absl"],
)

fisim_library(
    name = "program",
    srcs = [
        "environment.cc",
        "environment.h",
        "program.cc",
    ],
    hdrs = ["program.h"],
    hot = False,
    deps = [
        ":family",
        "//sim/check:json",
        "//sim/check:report",
        "//sim/choice",
        "//sim/profile:load",
        "//sim/run:inquiry",
        "//sim/run:journal",
        "//sim/run:settings",
        "//sim/run:setup",
        "//sim/search",
        "//sim/trace:file",
        "//sim/wire/shm:job",
    ],
)

fisim_test(
    name = "family_test",
    srcs = ["family_test.cc"],
    deps = [":family"],
)
