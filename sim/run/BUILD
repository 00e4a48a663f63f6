load("//bazel:cc.bzl", "fisim_library", "fisim_test")

package(default_visibility = [
    "//shim:__subpackages__",
    "//sim:simulator",
])

fisim_library(
    name = "settings",
    srcs = [
        "parameters.cc",
        "settings.cc",
    ],
    hdrs = ["settings.h"],
    hot = False,
    deps = ["//include:headers"],
)

fisim_library(
    name = "journal",
    srcs = ["journal.cc"],
    hdrs = ["journal.h"],
    deps = [
        "//sim/choice:file",
        "//sim/choice:order",
        "//sim/choice:pin",
        "@fisim_system//:absl",
    ],
)

fisim_library(
    name = "inquiry",
    srcs = ["inquiry.cc"],
    hdrs = ["inquiry.h"],
    hot = False,
    deps = [
        "@fisim_system//:absl",
        "@fisim_system//:xxhash",
    ],
)

fisim_test(
    name = "run_test",
    srcs = [
        "journal_test.cc",
        "settings_test.cc",
    ],
    deps = [
        ":inquiry",
        ":journal",
        ":settings",
    ],
)

fisim_library(
    name = "simulation",
    hdrs = ["simulation.h"],
    deps = [
        "//include:headers",
        "//sim/api:runtime",
        "//sim/choice",
    ],
)

fisim_library(
    name = "plugin",
    srcs = [
        "plugin.cc",
        "plugin.h",
        "run.cc",
        "run.h",
        "simulation.cc",
    ],
    hot = False,
    deps = [
        ":settings",
        ":simulation",
        "//sim/profile:load",
        "//sim/profile:vary",
        "//sim/provider",
        "//sim/trace:format",
        "//sim/wire/shm:job",
    ],
    alwayslink = True,
)
