"""Runs one test program in several settings."""

# The real providers that work on loopback, by the name of their test.
REAL_PROVIDERS = {
    "rxd": "udp;ofi_rxd",
    "rxm": "tcp;ofi_rxm",
    "shm": "shm",
    "sockets": "sockets",
}

def variant_test(name, program, env = {}, cases = "*", **kwargs):
    """A test that runs the GoogleTest `cases` of `program` under `env`."""
    native.sh_test(
        name = name,
        size = "medium",
        srcs = [program],
        args = ["--gtest_brief=1", "--gtest_filter=" + cases],
        env = env,
        # libfabric's own providers have races, which are no fault of the cases.
        flaky = "FI_SIM_REAL_PROVIDER" in env,
        **kwargs
    )
