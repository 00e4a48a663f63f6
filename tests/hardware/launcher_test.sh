#!/usr/bin/env bash
# One verdict for each case, under MPICH's mpiexec (PMI) and Open MPI's (PMIx).
source tests/hardware/checks.sh
export FI_SIM_REAL_PROVIDER='tcp;ofi_rxm' FI_SIM_REAL_DOMAIN=lo

check() {
  run 1 "$@" "$cases" --gtest_filter='Launched.*-*.Freezes' --gtest_output=xml:results.xml
  printed 'OK \] Launched.RanksAreProcesses' \
    'FAILED  \] Launched.FailsInTheSecondProcess \(' 'cases.cc:[0-9]+: client: Failed' \
    'FAILED  \] Launched.Dies \(' '^process 1 on .* died of signal 9' \
    'FAILED  \] Launched.Exits \(' '^process 0 on .* exited with status 0' \
    'SKIPPED \] Launched.Skips \(' 'SKIPPED \] Launched.SharesMemory \(' \
    'OK \] Launched.GoesOnAfterAllThat' '3 FAILED TESTS'
  (($(grep -c '<testcase ' results.xml) == 7)) || fail "results.xml"

  FI_SIM_TIMEOUT=1 run 1 "$@" "$cases" --gtest_filter='*.Freezes:*.Skips'
  grep -q 'error\[hang\]: process 0 .* was killed' output || fail "no timeout"
  printed 'FAILED  \] Launched.Freezes \(' 'RUN      \] Launched.Skips'
}

check "$FISIM_MPICH/bin/mpiexec" -n 2
check "${open_mpi[@]}" -n 3

FI_HOOK=fisim run 0 "${open_mpi[@]}" -n 2 "$cases" --gtest_filter='Hooked.*'
printed 'OK \] Hooked'

run 1 "$FISIM_MPICH/bin/mpiexec" -n 1 "$cases" --gtest_filter='*.Skips' : \
  -n 1 "$cases" --gtest_filter='Rerun.Passes'
printed '^another process is at Rerun.Passes'

run 1 env SLURM_STEP_NUM_TASKS=2 SLURM_PROCID=0 "$cases" --gtest_filter=Rerun.Passes
printed '^the launcher offers neither.*srun --mpi=pmi2'
