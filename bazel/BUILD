# Starlark only: finding system libraries, and building with no downloads.
