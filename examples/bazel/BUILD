load("@fisim//bazel:fisim.bzl", "fabric_test")

fabric_test(
    name = "patience_test",
    size = "small",
    srcs = ["patience_test.cc"],
    profiles = [
        "gni",
        "small_queues.toml",
    ],
    real_providers = ["tcp;ofi_rxm"],
    seeds = 100,
)
