load("//bazel:cc.bzl", "fisim_library")

fisim_library(
    name = "headers",
    hdrs = glob(["fisim/*.h"]),
    includes = ["."],
    visibility = ["//visibility:public"],
    deps = [
        "@fisim_system//:absl",
        "@fisim_system//:libfabric",
    ],
)

filegroup(
    name = "files",
    srcs = glob(["fisim/*.h"]),
    visibility = ["//release:__pkg__"],
)
