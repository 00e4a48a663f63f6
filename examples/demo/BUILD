load("//bazel:cc.bzl", "fisim_binary")

fisim_binary(
    name = "demo",
    srcs = ["demo.cc"],
    hot = False,
    deps = ["//shim"],
)

# The demo exits with 0 only if the mistake fails and the fix passes.
sh_test(
    name = "demo_test",
    size = "small",
    srcs = [":demo"],
)
