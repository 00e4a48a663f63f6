load("//bazel:cc.bzl", "fisim_library", "fisim_test")
load("//tests/conformance:variant.bzl", "REAL_PROVIDERS", "variant_test")

package(default_testonly = True)

fisim_library(
    name = "programs",
    srcs = glob(["*reports.cc"]) + ["incidents.cc"],
    hdrs = [
        "incidents.h",
        "port.h",
        "program.h",
        "reports.h",
    ],
    hot = False,
    visibility = ["//tests:__subpackages__"],
    deps = ["//tests/conformance:harness"],
)

fisim_test(
    name = "cases_test",
    size = "medium",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":programs",
        "//shim",
    ],
)

[
    variant_test(
        name = name + "_test",
        cases = "*/Corrected.Passes/*",
        env = {"FI_SIM_REAL_PROVIDER": provider},
        program = ":cases_test",
    )
    for name, provider in REAL_PROVIDERS.items()
]
