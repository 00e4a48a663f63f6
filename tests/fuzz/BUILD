load("//bazel:cc.bzl", "fisim_binary", "fisim_library", "fisim_test")

package(default_testonly = True)

# Each has NAME.cc, and its seeds and kept crashes in inputs/NAME.
_TARGETS = {
    "fi_info": ["//sim/fabric/profile:import"],
    "pin": ["//sim/decide/choice:chooser"],
    "profile": ["//sim/fabric/profile:load"],
    "recording": [
        "//sim/tool/search:recording",
        "@fisim_system//:xxhash",
    ],
    "script": ["//sim/decide/choice"],
    "set": ["//sim/fabric/profile:load"],
    "suppressions": ["//sim/watch/check:suppressions"],
    "trace": [
        "//sim/watch/trace/view",
        "@fisim_system//:json",
    ],
}

fisim_library(
    name = "fuzz",
    hdrs = [
        "fuzz.h",
        "profiles.h",
    ],
    deps = ["@fisim_system//:absl"],
)

fisim_library(
    name = "replay",
    srcs = ["replay.cc"],
    hot = False,
    deps = [
        ":fuzz",
        "//sim/util:file",
        "@fisim_system//:gmock",
    ],
    alwayslink = True,
)

fisim_library(
    name = "libfuzzer",
    srcs = ["libfuzzer.cc"],
    hot = False,
    deps = [":fuzz"],
    alwayslink = True,
)

[[
    fisim_library(
        name = name,
        srcs = [name + ".cc"],
        hot = False,
        deps = deps + [":fuzz"],
        alwayslink = True,
    ),
    fisim_test(
        name = name + "_test",
        data = glob(["inputs/%s/*" % name]),
        env = {"INPUTS": "tests/fuzz/inputs/" + name},
        deps = [
            name,
            ":replay",
        ],
    ),
    # It needs Clang, so //... leaves it out. tests/fuzz/run builds it.
    fisim_binary(
        name = name + "_fuzzer",
        linkopts = ["-fsanitize=fuzzer"],
        tags = ["manual"],
        deps = [
            name,
            ":libfuzzer",
        ],
    ),
] for name, deps in _TARGETS.items()]

sh_test(
    name = "limits_test",
    srcs = ["limits_test.sh"],
    data = [
        "inputs/fi_info/rxd-1.17",
        "//sim/cli:fi_sim",
    ],
    deps = ["//tests:harness"],
)
