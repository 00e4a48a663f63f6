"""Local stand-ins for the repositories that Bazel would download by itself."""

def _generated_impl(ctx):
    for path, content in ctx.attr.files.items():
        ctx.file(path, content, executable = False)

_generated = repository_rule(
    implementation = _generated_impl,
    attrs = {"files": attr.string_dict()},
)

def _forward_to_native(rules):
    return "".join(["def %s(**kwargs):\n    native.%s(**kwargs)\n" % (r, r) for r in rules])

def offline_rules():
    """Defines what a C++ build needs of Bazel's own rule sets, from its native rules."""
    _generated(
        name = "rules_cc",
        files = {
            "cc/BUILD": "",
            "cc/defs.bzl": _forward_to_native([
                "cc_binary",
                "cc_import",
                "cc_library",
                "cc_test",
                "cc_toolchain",
                "cc_toolchain_suite",
            ]),
        },
    )
    _generated(
        name = "rules_java",
        files = {
            "java/BUILD": "",
            "java/defs.bzl": _forward_to_native([
                "java_binary",
                "java_import",
                "java_library",
                "java_runtime",
                "java_test",
                "java_toolchain",
            ]),
        },
    )
    _generated(
        name = "rules_python",
        files = {
            "python/BUILD": "",
            "python/defs.bzl": _forward_to_native(["py_binary", "py_library", "py_test"]),
        },
    )
    _generated(
        name = "bazel_skylib",
        files = {
            "BUILD": "",
            "bzl_library.bzl": "def bzl_library(**kwargs):\n    pass\n",
        },
    )
    _generated(
        name = "remote_coverage_tools",
        files = {
            "BUILD": "".join([
                'filegroup(name = "%s", visibility = ["//visibility:public"])\n' % name
                for name in ["coverage_report_generator", "lcov_merger"]
            ]),
        },
    )
