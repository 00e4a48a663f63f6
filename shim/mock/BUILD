load("//bazel:cc.bzl", "fisim_library", "fisim_test")

# The GoogleMock kit: fisim/mock.h and fisim/matchers.h.
fisim_library(
    name = "mock",
    srcs = [
        "calls.h",
        "matchers.cc",
        "mock.cc",
        "tables.cc",
        "tables.h",
    ],
    hot = False,
    visibility = ["//visibility:public"],
    deps = [
        "//shim",
        "//sim/fabric/profile:names",
        "//sim/util:mutex",
        "//sim/watch/check:finding",
    ],
)

fisim_test(
    name = "mock_test",
    srcs = [
        "matchers_test.cc",
        "mock_test.cc",
    ],
    deps = [":mock"],
)
