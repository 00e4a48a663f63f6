load("@rules_cc//cc:defs.bzl", "cc_library")
load("//bazel:cc.bzl", "fisim_test")

cc_library(
    name = "from_c",
    testonly = True,
    srcs = ["from_c.c"],
    deps = ["//include:headers"],
)

fisim_test(
    name = "snippets_test",
    srcs = ["snippets_test.cc"],
    deps = [
        ":from_c",
        "//:testing",
    ],
)
