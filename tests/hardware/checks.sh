# What the scripts beside this file share. They run from Bazel's runfiles.
set -euo pipefail

cases=$PWD/tests/hardware/cases
fi_sim=$PWD/sim/cli/fi_sim
open_mpi=(mpiexec.openmpi --oversubscribe --allow-run-as-root --bind-to none)

# The programs that these start are tests too, and must not speak for this one.
cd "$(mktemp -d "$TEST_TMPDIR/work.XXXXXX")"
unset XML_OUTPUT_FILE TEST_PREMATURE_EXIT_FILE TEST_TARGET TESTBRIDGE_TEST_ONLY
export GTEST_COLOR=no HOME=$PWD

fail() {
  cat output
  echo "FAILED: $*"
  exit 1
}

# Usage: run STATUS COMMAND...
run() {
  local status=0
  "${@:2}" </dev/null >output 2>&1 || status=$?
  ((status == $1)) || fail "${*:2}: status $status, and not $1"
}

# Usage: printed PATTERN..., each of which must be on just one line.
printed() {
  local pattern
  for pattern in "$@"; do
    (($(grep -Ec -- "$pattern" output) == 1)) || fail "not once: $pattern"
  done
}

# The Rerun cases of cases.cc, as fi_sim rerun tells of them.
printed_the_table() {
  printed '^case +on sim +on tcp;ofi_rxm$' \
    '^Rerun.AwaitsTheWrongTag +error\[hang\] +reproduced: error\[hang\]$' \
    '^Rerun.GivesUpAfterAFailedSend +cases.cc:[0-9]+ +reproduced: cases.cc' \
    '^Rerun.TrustsTheWire +cases.cc:[0-9]+ +not reproduced' \
    '^ +not applied: corrupt' \
    '^Rerun.NeedsTheSimulator .* skipped: .*counts on a small queue$' \
    '^2 reproduced, 1 not reproduced, 1 skipped$'
}
