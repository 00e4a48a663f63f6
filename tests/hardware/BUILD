load("//bazel:cc.bzl", "fisim_binary")
load("//shim/cluster:bundle.bzl", "fisim_bundle")

fisim_binary(
    name = "cases",
    testonly = True,
    srcs = ["cases.cc"],
    hot = False,
    deps = [
        "//shim",
        "@fisim_system//:gmock_main",
    ],
)

fisim_bundle(
    name = "cases_bundle",
    tests = [":cases"],
)

fisim_bundle(
    name = "conformance_bundle",
    tags = ["manual"],
    tests = ["//tests/conformance"],
)

DATA = [
    "checks.sh",
    ":cases",
    "//sim/cli:fi_sim",
]

sh_test(
    name = "rerun_test",
    srcs = ["rerun_test.sh"],
    data = DATA + [":cases_bundle"],
    tags = ["block-network"],
)

# These need launchers, so //... leaves them out. tests/clients/run names them.
[sh_test(
    name = name,
    srcs = [name + ".sh"],
    data = DATA,
    tags = [
        "manual",
        "no-sandbox",
    ],
) for name in [
    "launcher_test",
    "two_hosts_test",
]]
