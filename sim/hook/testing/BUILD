load("//bazel:cc.bzl", "fisim_binary", "fisim_library")

package(
    default_testonly = True,
    default_visibility = ["//sim/hook:__pkg__"],
)

fisim_library(
    name = "stand_in",
    hdrs = ["stand_in.h"],
    deps = ["//sim/api"],
)

fisim_binary(
    name = "libstand-in-fi.so",
    srcs = ["stand_in.cc"],
    hot = False,
    linkopts = ["-Wl,--as-needed"],
    linkshared = True,
    deps = [":stand_in"],
)
