"""Builds data files into a program."""

def embedded_files(name, srcs, out):
    """Writes `{"NAME", "TEXT"},` for each TOML file, for an array to #include."""
    native.genrule(
        name = name,
        srcs = srcs,
        outs = [out],
        cmd = """for file in $(SRCS); do
      printf '{"%s", R"toml(%s)toml"},\\n' "$$(basename $$file .toml)" "$$(cat $$file)"
    done > $@""",
    )
