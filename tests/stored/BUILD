sh_test(
    name = "stored_test",
    size = "medium",
    srcs = ["stored_test.sh"],
    data = glob(["0.1.0/*"]),
    deps = ["//sim/tool/cli:harness"],
)
