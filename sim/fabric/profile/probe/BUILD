load("//bazel:cc.bzl", "fisim_library")

fisim_library(
    name = "probe",
    srcs = [
        "atomic_probes.cc",
        "isolate.cc",
        "isolate.h",
        "measure.cc",
        "memory_probes.cc",
        "message_probes.cc",
        "offer_probes.cc",
        "pair.cc",
        "pair.h",
        "peer_probes.cc",
        "probe.cc",
        "queue_probes.cc",
        "remote.cc",
        "remote.h",
        "side.cc",
        "side.h",
    ],
    hdrs = [
        "measure.h",
        "probe.h",
    ],
    hot = False,
    visibility = [
        "//sim/tool/cli:__pkg__",
        "//tests/fidelity:__pkg__",
    ],
    deps = [
        "//include:headers",
        "//sim/fabric/profile:import",
        "//sim/fabric/profile:load",
        "//sim/fabric/profile:names",
        "//sim/util:subprocess",
    ],
)
