package_group(
    name = "simulator",
    packages = [
        "//sim/...",
        "//tests/fuzz",
    ],
)
