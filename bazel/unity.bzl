"""Compiles a library's sources as one file."""

load(":cc.bzl", "fisim_library")

# Wide copies of what was just written field by field stall the processor.
_HOT_PATH = ["-fno-tree-slp-vectorize", "-fno-stack-protector"]

def fisim_unity_library(name, srcs, copts = [], **kwargs):
    """As fisim_library, for code whose calls from file to file must be inlined.

    It also parses the headers that the sources share only once.
    """
    parts = [src for src in srcs if src.endswith(".cc")]
    native.genrule(
        name = name + "_unity",
        outs = [name + "_unity.cc"],
        cmd = "printf '#include \"%s/%%s\"\\n' %s > $@" % (native.package_name(), " ".join(parts)),
    )
    fisim_library(
        name = name,
        srcs = [name + "_unity.cc"] + [src for src in srcs if src not in parts],
        textual_hdrs = parts,
        copts = _HOT_PATH + copts,
        **kwargs
    )
