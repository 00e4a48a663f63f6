load("//bazel:cc.bzl", "fisim_binary")
load("//bazel:unity.bzl", "fisim_unity_library")

package(default_visibility = ["//sim:assembly"])

fisim_unity_library(
    name = "provider",
    srcs = glob(
        ["*.cc"],
        exclude = ["*_test.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//sim/engine",
        "//sim/profile:extensions",
    ],
)

# It holds every part. It is built here because users put this directory in
# FI_PROVIDER_PATH.
fisim_binary(
    name = "libsim-fi.so",
    linkopts = [
        "-Wl,-soname,libsim-fi.so",
        "-Wl,--version-script=$(location exports.lds)",
        "-Wl,--as-needed,-Bsymbolic",
        # libfabric unloads its plugins at exit, while threads may still be in them.
        "-Wl,-z,nodelete",
    ],
    linkshared = True,
    visibility = ["//visibility:public"],
    deps = [
        "exports.lds",
        "//sim/run:plugin",
        "//sim/run/hook",
    ],
)
