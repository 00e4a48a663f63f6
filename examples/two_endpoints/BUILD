load("//bazel:cc.bzl", "fisim_binary")

fisim_binary(
    name = "two_endpoints",
    srcs = ["two_endpoints.cc"],
    hot = False,
    deps = ["@fisim_system//:libfabric"],
)

sh_test(
    name = "two_endpoints_test",
    size = "small",
    srcs = ["//sim/cli:fi_sim"],
    args = [
        "run",
        "--seeds=5",
        "--",
        "$(rootpath :two_endpoints)",
    ],
    data = [":two_endpoints"],
)

filegroup(
    name = "sources",
    srcs = glob(
        ["*"],
        exclude = ["BUILD"],
    ),
    visibility = ["//release:__pkg__"],
)
