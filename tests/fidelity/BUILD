load("//bazel:cc.bzl", "fisim_test")

# The cases of real providers run where libfabric is the release that their
# profile models, and are skipped elsewhere.
fisim_test(
    name = "fidelity_test",
    size = "medium",
    srcs = ["fidelity_test.cc"],
    data = [
        "//:docs/fidelity.md",
        "//sim/provider:libsim-fi.so",
    ],
    # The port of a peer that has gone must not pass to another test.
    tags = ["block-network"],
    visibility = ["//tests/clients:__pkg__"],
    deps = [
        "//include:headers",
        "//sim/fabric/profile:load",
        "//sim/fabric/profile/probe",
    ],
)

fisim_test(
    name = "behaviour_test",
    srcs = ["behaviour_test.cc"],
    deps = [
        "//shim",
        "//tests/conformance:harness",
    ],
)
