load("//bazel:cc.bzl", "fisim_library")

package(default_visibility = ["//sim:simulator"])

fisim_library(
    name = "recorder",
    srcs = ["recorder.cc"],
    hdrs = ["recorder.h"],
    deps = ["//sim/api:operation"],
)
