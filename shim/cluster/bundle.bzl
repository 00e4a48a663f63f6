"""Packs test programs for a machine that has libfabric and little else."""

_TOOLS = [str(Label(label)) for label in [
    "//shim/cluster:bundle.sh",
    "//shim/cluster:bundle_start.sh",
    "//sim/cli:fi_sim",
    "//sim/hook:libsim-hook-fi.so",
    "//sim/provider:libsim-fi.so",
]]

def fisim_bundle(name, tests, **kwargs):
    """Makes NAME.tar.gz, with the tests and fi_sim in its NAME/bin.

    Args:
      name: The target's name.
      tests: C++ tests that use the test kit. Their data files are not packed.
      **kwargs: Attributes that every rule has, such as `tags`.
    """
    native.genrule(
        name = name,
        testonly = True,
        srcs = _TOOLS + tests,
        outs = [name + ".tar.gz"],
        cmd = "bash %s $@ %s" % (
            "$(location %s)" % _TOOLS[0],
            " ".join(["$(location %s)" % label for label in _TOOLS[1:] + tests]),
        ),
        **kwargs
    )
