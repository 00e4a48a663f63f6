load("//bazel:cc.bzl", "fisim_test")
load("//bazel:unity.bzl", "fisim_unity_library")

package(default_visibility = [
    "//sim:assembly",
    "//sim:fabric",
])

fisim_unity_library(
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
        "//sim/util:invariant",
        "//sim/util:thread",
        "//sim/wire",
        "@fisim_system//:xxhash",
    ],
)

fisim_test(
    name = "engine_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":engine",
        "//sim/wire/shm:job",
    ],
)
