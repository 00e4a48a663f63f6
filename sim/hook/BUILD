load("//bazel:cc.bzl", "fisim_binary")

# This folder of bazel-bin is the FI_PROVIDER_PATH that has only the hook.
fisim_binary(
    name = "libsim-hook-fi.so",
    srcs = [
        "plugin.cc",
        "//sim/provider:libsim-fi.so",
    ],
    hot = False,
    linkopts = [
        "-Wl,--as-needed",
        "-Wl,-rpath,$$ORIGIN:$$ORIGIN/../provider",
    ],
    linkshared = True,
    visibility = ["//visibility:public"],
    deps = ["//sim/watch/hook:interface"],
)
