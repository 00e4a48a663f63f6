load("//bazel:cc.bzl", "fisim_library")

package(default_visibility = ["//sim:simulator"])

fisim_library(
    name = "choice",
    hdrs = [
        "chooser.h",
        "faults.h",
        "site.h",
    ],
    deps = [
        "//include:headers",
        "//sim/api:call",
    ],
)
