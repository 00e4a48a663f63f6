"""Runs one test program in several settings."""

# The real providers that work on loopback, by the name of their test.
REAL_PROVIDERS = {
    "rxd": "udp;ofi_rxd",
    "rxm": "tcp;ofi_rxm",
    "shm": "shm",
    "sockets": "sockets",
}

# What ThreadSanitizer must not report, by provider. Each file says why.
_SUPPRESSIONS = {
    "shm": "//tests/conformance:provider.supp",
    "sim;ofi_rxm": "//tests/conformance:polling.supp",
    "sockets": "//tests/conformance:provider.supp",
}

def variant_test(name, program, env = {}, cases = "*", **kwargs):
    """A test that runs the GoogleTest `cases` of `program` under `env`."""
    file = _SUPPRESSIONS.get(env.get("FI_SIM_REAL_PROVIDER"))
    native.sh_test(
        name = name,
        size = "medium",
        srcs = [program],
        args = ["--gtest_brief=1", "--gtest_filter=" + cases],
        data = [file] if file else [],
        env = dict(env, TSAN_OPTIONS = "suppressions=$(rootpath %s)" % file) if file else env,
        # libfabric's own providers have races, which are no fault of the cases.
        flaky = "FI_SIM_REAL_PROVIDER" in env,
        **kwargs
    )
