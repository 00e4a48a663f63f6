"""Turns libraries that pkg-config knows into cc_library targets."""

_LIBRARY = """
cc_library(
    name = {name},
    hdrs = glob([{headers}], allow_empty = True),
    includes = {includes},
    defines = {defines},
    linkopts = {linkopts},
    visibility = ["//visibility:public"],
)
"""

def _query(ctx, option, packages):
    result = ctx.execute(["pkg-config", option] + packages)
    if result.return_code != 0:
        fail("pkg-config cannot find %s. Run tools/setup, or set PKG_CONFIG_PATH.\n%s" %
             (" ".join(packages), result.stderr))
    return [word for word in result.stdout.strip().split(" ") if word]

def _library(ctx, name, packages):
    includes = []
    defines = []
    for flag in _query(ctx, "--cflags", packages):
        if flag.startswith("-I"):
            includes.append("%s/include%d" % (name, len(includes)))
            ctx.symlink(flag[2:], includes[-1])
        elif flag.startswith("-D"):
            defines.append(flag[2:])
    libraries = _query(ctx, "--libs", packages)
    rpaths = ["-Wl,-rpath," + flag[2:] for flag in libraries if flag.startswith("-L")]
    return _LIBRARY.format(
        name = repr(name),
        headers = repr(name + "/**/*.h"),
        includes = includes,
        defines = defines,
        linkopts = libraries + rpaths,
    )

def _pkg_config_impl(ctx):
    ctx.file("BUILD", "".join([
        _library(ctx, name, packages)
        for name, packages in ctx.attr.libraries.items()
    ]))

pkg_config = repository_rule(
    implementation = _pkg_config_impl,
    attrs = {"libraries": attr.string_list_dict(doc = "Target name to pkg-config packages.")},
    environ = ["PKG_CONFIG_PATH"],
    local = True,
)
