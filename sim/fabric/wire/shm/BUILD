load("//bazel:cc.bzl", "fisim_library", "fisim_test")

fisim_library(
    name = "roster",
    srcs = [
        "file.cc",
        "membership.cc",
        "roster.cc",
        "seat.cc",
    ],
    hdrs = [
        "file.h",
        "membership.h",
        "roster.h",
        "seat.h",
    ],
    deps = [
        "//sim/util:invariant",
        "//sim/util:mutex",
        "@fisim_system//:absl",
        "@fisim_system//:xxhash",
    ],
)

fisim_library(
    name = "job",
    srcs = [
        "block.cc",
        "block.h",
        "channel.cc",
        "channel.h",
        "claims.cc",
        "claims.h",
        "shared_job.cc",
    ],
    hdrs = ["shared_job.h"],
    visibility = [
        "//sim:assembly",
        "//sim:fabric",
        "//sim:tool",
    ],
    deps = [
        ":roster",
        "//sim/fabric/wire:job",
        "//sim/util:invariant",
        "//sim/util:mutex",
        "@fisim_system//:absl",
        "@fisim_system//:xxhash",
    ],
)

fisim_test(
    name = "shm_test",
    srcs = [
        "job_fixture.h",
        "membership_test.cc",
        "shared_job_test.cc",
        "wire_test.cc",
    ],
    deps = [
        ":job",
        ":roster",
        "//sim/fabric/wire",
    ],
)
