load("//bazel:cc.bzl", "fisim_library")

package(default_visibility = [
    "//shim:__subpackages__",
    "//sim:simulator",
    "//tests:__subpackages__",
])

fisim_library(
    name = "file",
    srcs = [
        "file.cc",
        "output.cc",
    ],
    hdrs = [
        "file.h",
        "output.h",
    ],
    deps = ["@fisim_system//:absl"],
)

fisim_library(
    name = "tape",
    srcs = ["tape.cc"],
    hdrs = ["tape.h"],
    deps = [":file"],
)

fisim_library(
    name = "awake_clock",
    hdrs = ["awake_clock.h"],
    deps = ["@fisim_system//:absl"],
)

fisim_library(
    name = "text",
    srcs = ["text.cc"],
    hdrs = ["text.h"],
    hot = False,
    deps = ["@fisim_system//:absl"],
)

fisim_library(
    name = "thread",
    hdrs = ["thread.h"],
    deps = ["@fisim_system//:absl"],
)

fisim_library(
    name = "invariant",
    hdrs = ["invariant.h"],
)
