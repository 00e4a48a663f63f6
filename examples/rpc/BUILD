load("//bazel:cc.bzl", "fisim_library", "fisim_test")

fisim_library(
    name = "rpc",
    srcs = [
        "channel.cc",
        "rpc.cc",
    ],
    hdrs = [
        "channel.h",
        "rpc.h",
    ],
    hot = False,
    deps = [
        "@fisim_system//:absl",
        "@fisim_system//:libfabric",
    ],
)

fisim_test(
    name = "rpc_test",
    srcs = ["rpc_test.cc"],
    deps = [
        ":rpc",
        "//shim",
    ],
)

filegroup(
    name = "sources",
    srcs = glob(
        ["*"],
        exclude = ["BUILD"],
    ),
    visibility = ["//release:__pkg__"],
)
