load("//bazel:cc.bzl", "fisim_library")

package(default_visibility = ["//sim:simulator"])

fisim_library(
    name = "call",
    srcs = ["call.cc"],
    hdrs = ["call.h"],
    visibility = [
        "//shim:__subpackages__",
        "//sim:simulator",
    ],
    deps = ["@fisim_system//:absl"],
)

fisim_library(
    name = "runtime",
    hdrs = ["runtime.h"],
    visibility = [
        "//shim:__subpackages__",
        "//sim:simulator",
    ],
    deps = ["@fisim_system//:absl"],
)
