load("//bazel:cc.bzl", "fisim_library", "fisim_test")

package(default_visibility = [
    "//shim:__subpackages__",
    "//sim:tool",
    "//tests:__subpackages__",
])

fisim_library(
    name = "trial",
    srcs = [
        "scratch_file.cc",
        "trial.cc",
    ],
    hdrs = [
        "scratch_file.h",
        "trial.h",
    ],
    deps = [
        "//include:headers",
        "//sim/decide/choice:pin",
        "//sim/util:file",
    ],
)

fisim_library(
    name = "recording",
    srcs = [
        "recording.cc",
        "saved.cc",
    ],
    hdrs = [
        "recording.h",
        "saved.h",
    ],
    hot = False,
    deps = [
        ":trial",
        "//sim/decide/choice:order",
        "//sim/run:settings",
        "//sim/run:setup",
        "//sim/util:file",
        "//sim/watch/trace:kind",
        "@fisim_system//:xxhash",
    ],
)

fisim_library(
    name = "search",
    srcs = [
        "child.cc",
        "describe.cc",
        "fit.cc",
        "fit.h",
        "hunt.cc",
        "json.cc",
        "json.h",
        "progress.h",
        "results.cc",
        "self_check.cc",
        "self_check.h",
        "shrink.cc",
        "sweep.cc",
        "sweep.h",
    ],
    hdrs = [
        "child.h",
        "hunt.h",
        "results.h",
        "shrink.h",
    ],
    hot = False,
    deps = [
        ":recording",
        ":trial",
        "//sim/util:awake_clock",
        "//sim/util:subprocess",
        "//sim/util:text",
        "@fisim_system//:json",
    ],
)

fisim_test(
    name = "search_test",
    size = "medium",
    srcs = ["hunt_test.cc"],
    deps = [
        ":search",
        "//sim/decide/choice:chooser",
    ],
)
