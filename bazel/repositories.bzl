"""The system libraries that fisim is built on, as targets of @fisim_system."""

load(":pkg_config.bzl", "pkg_config")

def fisim_repositories():
    pkg_config(
        name = "fisim_system",
        libraries = {
            "absl": [
                "absl_btree",
                "absl_flat_hash_map",
                "absl_flat_hash_set",
                "absl_inlined_vector",
                "absl_stacktrace",
                "absl_statusor",
                "absl_str_format",
                "absl_strings",
                "absl_synchronization",
                "absl_time",
            ],
            "benchmark": ["benchmark"],
            "cli11": ["CLI11"],
            "gmock": ["gmock"],
            "gmock_main": ["gmock_main"],
            "json": ["nlohmann_json"],
            "libdw": ["libdw"],
            "libfabric": ["libfabric"],
            "toml": ["tomlplusplus"],
            "xml": ["pugixml"],
            "xxhash": ["libxxhash"],
        },
    )
