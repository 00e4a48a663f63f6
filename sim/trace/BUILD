load("//bazel:cc.bzl", "fisim_library")

package(default_visibility = ["//sim:simulator"])

fisim_library(
    name = "recorder",
    srcs = ["recorder.cc"],
    hdrs = ["recorder.h"],
    deps = ["//sim/api:operation"],
)

fisim_library(
    name = "error_name",
    srcs = ["error_name.cc"],
    hdrs = ["error_name.h"],
    hot = False,
    visibility = [
        "//shim:__subpackages__",
        "//sim:simulator",
    ],
    deps = [
        "@fisim_system//:absl",
        "@fisim_system//:libfabric",
    ],
)

fisim_library(
    name = "entry",
    srcs = ["entry.cc"],
    hdrs = ["entry.h"],
    hot = False,
    deps = [":recorder"],
)

fisim_library(
    name = "format",
    srcs = ["format.cc"],
    hdrs = ["format.h"],
    hot = False,
    deps = [
        ":entry",
        ":error_name",
        "//sim/api",
    ],
)

fisim_library(
    name = "file",
    srcs = ["file.cc"],
    hdrs = ["file.h"],
    hot = False,
    deps = [
        ":entry",
        "@fisim_system//:json",
    ],
)

fisim_library(
    name = "tracer",
    srcs = [
        "filter.cc",
        "log.cc",
        "tracer.cc",
    ],
    hdrs = [
        "filter.h",
        "log.h",
        "tracer.h",
    ],
    hot = False,
    deps = [
        ":file",
        ":format",
    ],
)
