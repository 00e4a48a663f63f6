load("//bazel:cc.bzl", "fisim_binary", "fisim_library")

package(
    default_testonly = True,
    default_visibility = ["//sim/watch/hook:__pkg__"],
)

fisim_library(
    name = "fake_provider",
    hdrs = ["fake_provider.h"],
    deps = ["//sim/api"],
)

fisim_binary(
    name = "libfake-fi.so",
    srcs = ["fake_provider.cc"],
    hot = False,
    linkopts = ["-Wl,--as-needed"],
    linkshared = True,
    deps = [":fake_provider"],
)
