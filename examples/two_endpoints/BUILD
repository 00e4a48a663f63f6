load("//bazel:cc.bzl", "fisim_binary")

fisim_binary(
    name = "two_endpoints",
    srcs = ["two_endpoints.cc"],
    hot = False,
    deps = ["@fisim_system//:libfabric"],
)
