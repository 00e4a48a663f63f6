# The parts of the simulator. A package's visibility names the parts that may
# depend on it, and so keeps them apart. All may depend on api and util.

# What a provider does. It knows what decides, and nothing that watches.
package_group(
    name = "fabric",
    packages = ["//sim/fabric/..."],
)

# Every decision, and time.
package_group(
    name = "deciders",
    packages = ["//sim/decide/..."],
)

# Of the fabric they know only how profiles name and negotiate attributes. The
# hook also reads fault scripts.
package_group(
    name = "watchers",
    packages = [
        "-//sim/watch/check/testing",
        "//sim/watch/...",
    ],
)

# What puts those three together as one process, and the rig that does so for
# the checker's tests.
package_group(
    name = "assembly",
    packages = [
        "//sim/hook",
        "//sim/provider",
        "//sim/run/...",
        "//sim/watch/check/testing",
    ],
)

# fi_sim, and the fuzzers of its input. The test kit shares its search.
package_group(
    name = "tool",
    packages = [
        "//sim/cli",
        "//sim/tool/...",
        "//tests/fuzz",
    ],
)

package_group(
    name = "simulator",
    packages = [
        "//sim/...",
        "//tests/fuzz",
    ],
)
