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
        "//sim/decide/choice",
        "//sim/decide/choice:order",
        "//sim/fabric/profile:address",
        "//sim/fabric/profile:negotiate",
        "//sim/fabric/wire",
        "//sim/util:invariant",
        "//sim/util:thread",
        "@fisim_system//:xxhash",
    ],
)

fisim_test(
    name = "engine_test",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":engine",
        "//sim/fabric/wire/shm:job",
    ],
)
