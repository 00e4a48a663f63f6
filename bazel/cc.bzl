"""The compiler options that fisim's own code is built with."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

_WARNINGS = ["-Wall", "-Wextra", "-Wshadow", "-Wno-missing-field-initializers"]

# The simulator is optimized in every compilation mode, since a search finds as
# many bugs as it runs seeds. Line tables let findings name their caller.
_FAST = _WARNINGS + ["-O2", "-g1", "-fno-semantic-interposition"]

# The linker keeps any one copy of a template, and the message path may get that
# of a cold library. So no library goes without optimization.
_COLD = _WARNINGS + ["-O1", "-g1"]
_QUICK_TO_BUILD = _WARNINGS + ["-O0", "-g1"]

def fisim_library(name, hot = True, copts = [], **kwargs):
    """A library. With `hot = False` it is optimized less, and builds faster."""
    cc_library(name = name, copts = (_FAST if hot else _COLD) + copts, **kwargs)

def fisim_binary(name, hot = True, copts = [], **kwargs):
    """A program or shared object. With `hot = False` its own code is unoptimized."""
    cc_binary(name = name, copts = (_FAST if hot else _QUICK_TO_BUILD) + copts, **kwargs)

def fisim_test(name, size = "small", copts = [], deps = [], **kwargs):
    """A GoogleTest program, with GoogleMock's main."""
    cc_test(
        name = name,
        size = size,
        copts = _QUICK_TO_BUILD + copts,
        deps = deps + ["@fisim_system//:gmock_main"],
        **kwargs
    )
