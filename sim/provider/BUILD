load("//bazel:cc.bzl", "fisim_binary")

# This folder of bazel-bin is the FI_PROVIDER_PATH that has `sim`.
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
