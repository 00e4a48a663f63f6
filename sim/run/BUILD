load("//bazel:cc.bzl", "fisim_library", "fisim_test")

package(default_visibility = [
    "//shim:__subpackages__",
    "//sim:assembly",
    "//sim:tool",
    "//sim/provider:__pkg__",
])

fisim_library(
    name = "settings",
    srcs = [
        "parameters.cc",
        "settings.cc",
    ],
    hdrs = ["settings.h"],
    hot = False,
    deps = [
        ":run_directory",
        "//include:headers",
        "//sim/util:text",
    ],
)

fisim_library(
    name = "run_directory",
    srcs = ["run_directory.cc"],
    hdrs = ["run_directory.h"],
    hot = False,
    deps = ["//sim/util:file"],
)

fisim_library(
    name = "libraries",
    srcs = ["libraries.cc"],
    hdrs = ["libraries.h"],
    hot = False,
    deps = ["@fisim_system//:absl"],
)

fisim_library(
    name = "journal",
    srcs = ["journal.cc"],
    hdrs = [
        "journal.h",
        "journal_layout.h",
    ],
    deps = [
        ":crash_watch",
        ":libraries",
        ":run_directory",
        "//sim/check:json",
        "//sim/choice:order",
        "//sim/choice:pin",
        "@fisim_system//:xxhash",
    ],
)

fisim_library(
    name = "journal_reader",
    srcs = ["journal_reader.cc"],
    hdrs = ["journal_reader.h"],
    hot = False,
    deps = [":journal"],
)

fisim_library(
    name = "crash_watch",
    srcs = ["crash_watch.cc"],
    hdrs = ["crash_watch.h"],
    hot = False,
    deps = ["//sim/api:guard"],
)

fisim_library(
    name = "findings_file",
    srcs = ["findings_file.cc"],
    hdrs = ["findings_file.h"],
    hot = False,
    deps = [
        "//sim/check:json",
        "//sim/util:file",
    ],
)

fisim_library(
    name = "inquiry",
    srcs = ["inquiry.cc"],
    hdrs = ["inquiry.h"],
    hot = False,
    deps = [
        "//sim/util:thread",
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
        ":journal_reader",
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
    name = "setup",
    srcs = ["setup.cc"],
    hdrs = ["setup.h"],
    hot = False,
    deps = [
        ":libraries",
        "//sim/check:suppressions",
        "//sim/choice:pin",
        "//sim/choice:script",
        "//sim/profile:load",
    ],
)

fisim_library(
    name = "monitor",
    srcs = ["monitor.cc"],
    hdrs = ["monitor.h"],
    hot = False,
    deps = [
        ":crash_watch",
        ":findings_file",
        ":inquiry",
        ":journal",
        ":settings",
        "//sim/api",
        "//sim/check:checker",
        "//sim/check:json",
        "//sim/ranks:protocol",
        "//sim/trace:tracer",
    ],
)

fisim_library(
    name = "plugin",
    srcs = [
        "fault_ops.cc",
        "fault_ops.h",
        "plugin.cc",
        "rank_runtime.cc",
        "rank_runtime.h",
        "session.cc",
        "simulation.cc",
    ],
    hdrs = [
        "plugin.h",
        "session.h",
    ],
    deps = [
        ":monitor",
        ":settings",
        ":setup",
        ":simulation",
        "//sim/check:call_site",
        "//sim/profile:vary",
        "//sim/provider",
        "//sim/ranks:protocol",
        "//sim/trace:format",
        "//sim/wire/shm:job",
    ],
    alwayslink = True,
)
