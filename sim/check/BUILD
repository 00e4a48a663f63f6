load("//bazel:cc.bzl", "fisim_library")

package(default_visibility = ["//sim:simulator"])

fisim_library(
    name = "rule",
    hdrs = ["rule.h"],
    visibility = [
        "//shim:__subpackages__",
        "//sim:simulator",
    ],
    deps = ["@fisim_system//:absl"],
)

fisim_library(
    name = "finding",
    srcs = [
        "finding.cc",
        "words.cc",
    ],
    hdrs = ["words.h"],
    hot = False,
    visibility = [
        "//shim:__subpackages__",
        "//sim:simulator",
    ],
    deps = [
        "//include:headers",
        "//sim/profile:names",
    ],
    alwayslink = True,
)

fisim_library(
    name = "report",
    srcs = [
        "causes.cc",
        "causes.h",
        "hang_report.cc",
        "job_view.cc",
        "job_view.h",
        "near_misses.cc",
        "print.cc",
        "process_state.cc",
    ],
    hdrs = [
        "hang_report.h",
        "print.h",
        "process_state.h",
    ],
    hot = False,
    deps = [
        ":finding",
        ":rule",
        "//sim/api:operation",
        "//sim/profile:names",
    ],
)

fisim_library(
    name = "json",
    srcs = ["json.cc"],
    hdrs = ["json.h"],
    hot = False,
    deps = [
        ":report",
        "@fisim_system//:json",
    ],
)

fisim_library(
    name = "suppressions",
    srcs = ["suppressions.cc"],
    hdrs = ["suppressions.h"],
    hot = False,
    visibility = [
        "//shim:__subpackages__",
        "//sim:simulator",
    ],
    deps = [
        ":finding",
        ":rule",
        "//sim/choice:file",
        "//sim/profile:names",
    ],
)

fisim_library(
    name = "site",
    srcs = ["site.cc"],
    hdrs = ["site.h"],
    hot = False,
    linkopts = ["-ldl"],
    deps = [
        ":finding",
        "//sim/api",
        "@fisim_system//:libdw",
    ],
)

fisim_library(
    name = "checker",
    srcs = [
        "checker.cc",
        "flights.cc",
        "flights.h",
        "memory.cc",
        "memory.h",
        "notes.cc",
        "notes.h",
        "reporter.cc",
        "reporter.h",
        "watch.h",
    ] + glob(["*_rules.cc"]),
    hdrs = ["checker.h"],
    deps = [
        ":report",
        ":site",
        ":suppressions",
        "//sim/api",
        "//sim/profile:negotiate",
        "//sim/trace:format",
        "@fisim_system//:xxhash",
    ],
)
