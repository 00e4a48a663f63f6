sh_library(
    name = "utilities",
    testonly = True,
    srcs = ["utilities.sh"],
    data = ["//:plugin"],
    deps = ["//tests:harness"],
)

# The system's programs have no sanitizer, so they cannot load a plugin with one.
sh_test(
    name = "utilities_test",
    srcs = ["utilities_test.sh"],
    tags = [
        "block-network",
        "no-sanitizers",
    ],
    deps = [":utilities"],
)

sh_test(
    name = "layered_test",
    srcs = ["layered_test.sh"],
    data = ["//sim/cli:fi_sim"],
    tags = [
        "block-network",
        "no-sanitizers",
    ],
    deps = ["//tests:harness"],
)

# The tests below need programs that tests/clients/run installs.

sh_test(
    name = "releases_test",
    srcs = ["releases_test.sh"],
    data = ["//tests/fidelity:fidelity_test"],
    tags = [
        "block-network",
        "manual",
    ],
    deps = [":utilities"],
)

sh_test(
    name = "mpi_test",
    size = "large",
    srcs = ["mpi_test.sh"],
    data = glob([
        "*.c",
        "*.h",
    ]) + ["//sim/cli:fi_sim"],
    tags = [
        "block-network",
        "exclusive",
        "manual",
    ],
    deps = ["//tests:harness"],
)
