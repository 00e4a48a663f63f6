load("//bazel:cc.bzl", "fisim_library")

package(default_visibility = [
    "//shim:__subpackages__",
    "//sim:simulator",
    "//tests:__subpackages__",
])

fisim_library(
    name = "file",
    srcs = ["file.cc"],
    hdrs = ["file.h"],
    hot = False,
    deps = ["@fisim_system//:absl"],
)

fisim_library(
    name = "text",
    srcs = ["text.cc"],
    hdrs = ["text.h"],
    hot = False,
    deps = ["@fisim_system//:absl"],
)

fisim_library(
    name = "thread",
    hdrs = ["thread.h"],
    deps = ["@fisim_system//:absl"],
)
