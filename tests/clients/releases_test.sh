#!/usr/bin/env bash
# The one built plugin, under later releases of libfabric.
source tests/harness.sh
source tests/clients/utilities.sh

loads_release() { fi_info --version | grep -F "libfabric: $1."; }

# Usage: check_release VERSION PREFIX
check_release() {
  export LD_LIBRARY_PATH=$2/lib
  check "$1.loads" loads_release "$1"
  check_utilities "$1."
}

check_release 1.22 "${FISIM_LIBFABRIC_1_22:?use tests/clients/run}"
check_release 2.6 "${FISIM_MPICH:?use tests/clients/run}"

# The profiles of tcp and shm describe 2.6, so only it can confirm them.
profiles_match_the_providers() {
  tests/fidelity/fidelity_test \
    --gtest_filter='*TheProvider*tcp:*TheProvider*shm' | tee -a /dev/stderr |
    grep -E '^\[  PASSED  \] [1-9]'
}
check 2.6.fidelity profiles_match_the_providers
finish
