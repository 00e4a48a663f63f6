load("//bazel:cc.bzl", "fisim_binary", "fisim_library")
load(":variant.bzl", "REAL_PROVIDERS", "variant_test")

package(default_testonly = True)

fisim_library(
    name = "harness",
    srcs = ["harness.cc"],
    hdrs = ["harness.h"],
    hot = False,
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//include:headers",
        "@fisim_system//:gmock",
    ],
)

fisim_library(
    name = "cases",
    srcs = glob(["*_test.cc"]) + [
        "departures.cc",
        "departures.h",
        "register.cc",
    ],
    hot = False,
    deps = [":harness"],
    alwayslink = True,
)

fisim_binary(
    name = "conformance",
    visibility = ["//visibility:public"],
    deps = [
        ":cases",
        "//shim",
        "@fisim_system//:gmock_main",
    ],
)

# The variants that demand one mode each bring their own profile.
_ANY_PROFILE = "-*/Mode*"

variant_test(
    name = "sim_test",
    program = ":conformance",
)

[
    variant_test(
        name = name + "_test",
        cases = _ANY_PROFILE,
        env = {"FI_SIM_REAL_PROVIDER": provider},
        program = ":conformance",
    )
    for name, provider in REAL_PROVIDERS.items()
]
