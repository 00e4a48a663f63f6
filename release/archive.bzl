"""Turns a library and all that it depends on into files for other build systems."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain")

def _merged_archive_impl(ctx):
    objects = []
    flags = []
    for linked in ctx.attr.library[CcInfo].linking_context.linker_inputs.to_list():
        for library in linked.libraries:
            objects += library.pic_objects or library.objects or []
        flags += linked.user_link_flags
    ctx.actions.write(ctx.outputs.link_flags, " ".join({flag: None for flag in flags}.keys()))

    # As a single object, whose every part is linked if any is: nothing refers
    # by name to the functions that stand in for the C library's.
    toolchain = find_cpp_toolchain(ctx)
    ctx.actions.run_shell(
        inputs = depset(objects, transitive = [toolchain.all_files]),
        outputs = [ctx.outputs.archive],
        arguments = [
            toolchain.compiler_executable,
            toolchain.ar_executable,
            ctx.outputs.archive.path,
        ] + [file.path for file in objects],
        command = '"$1" -r -nostdlib -o "${3%.a}.o" "${@:4}" && "$2" rcsD "$3" "${3%.a}.o"',
        use_default_shell_env = True,
        mnemonic = "MergeArchive",
    )

merged_archive = rule(
    implementation = _merged_archive_impl,
    attrs = {
        "archive": attr.output(mandatory = True, doc = "The static library."),
        "library": attr.label(mandatory = True, providers = [CcInfo]),
        "link_flags": attr.output(mandatory = True, doc = "What to link after it."),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    toolchains = ["@bazel_tools//tools/cpp:toolchain_type"],
)
