"""Compiles a library's sources as one file."""

load(":cc.bzl", "fisim_library")

def fisim_unity_library(name, srcs, **kwargs):
    """As fisim_library, for code whose calls from file to file must be inlined.

    It also parses the headers that the sources share only once.
    """
    native.genrule(
        name = name + "_unity",
        outs = [name + "_unity.cc"],
        cmd = "printf '#include \"%s/%%s\"\\n' %s > $@" % (native.package_name(), " ".join(srcs)),
    )
    fisim_library(name = name, srcs = [name + "_unity.cc"], textual_hdrs = srcs, **kwargs)
