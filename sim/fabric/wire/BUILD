load("//bazel:cc.bzl", "fisim_library", "fisim_test")

package(default_visibility = [
    "//sim:assembly",
    "//sim:fabric",
])

fisim_library(
    name = "location",
    hdrs = ["location.h"],
)

fisim_library(
    name = "job",
    hdrs = ["job.h"],
    visibility = [
        "//sim:assembly",
        "//sim:fabric",
        "//sim:tool",
    ],
    deps = [
        ":location",
        "@fisim_system//:absl",
    ],
)

fisim_library(
    name = "wire",
    srcs = [
        "payload.cc",
        "wire.cc",
    ],
    hdrs = [
        "header.h",
        "payload.h",
        "wire.h",
    ],
    deps = [
        ":job",
        "//sim/api:guard",
        "//sim/api:operation",
        "//sim/util:invariant",
        "//sim/util:text",
    ],
)

fisim_test(
    name = "wire_test",
    srcs = ["payload_test.cc"],
    deps = [":wire"],
)
