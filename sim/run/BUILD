load("//bazel:cc.bzl", "fisim_library")

package(default_visibility = [
    "//shim:__subpackages__",
    "//sim:simulator",
])

fisim_library(
    name = "settings",
    srcs = [
        "parameters.cc",
        "settings.cc",
    ],
    hdrs = ["settings.h"],
    hot = False,
    deps = ["//include:headers"],
)
