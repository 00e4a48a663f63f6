load("//bazel:cc.bzl", "fisim_test")

fisim_test(
    name = "stress_test",
    size = "medium",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    deps = ["//shim"],
)
