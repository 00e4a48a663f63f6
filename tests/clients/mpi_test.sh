#!/usr/bin/env bash
# MPI programs under `fi_sim run`, which fails a run that has an error finding
# or that never opens a `sim` endpoint.
source tests/harness.sh
: "${FISIM_MPICH:?use tests/clients/run}"

sources=(tests/clients/{checks,collectives,one_sided,point_to_point,probes}.c)
cflags=(-O2 -Wall -Wextra -Werror -I.)
two_sided=(point-to-point probes collectives)
all_groups=("${two_sided[@]}" one-sided burst truncation)

mpich=(env MPIR_CVAR_CH4_NETMOD=ofi MPIR_CVAR_NOLOCAL=1
  "$FISIM_MPICH/bin/mpiexec" -hosts 127.0.0.1 -iface lo)
open_mpi=(mpiexec.openmpi --oversubscribe --mca oob_tcp_if_include lo
  --mca plm_rsh_agent false
  --mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include sim --mca btl self)
((EUID == 0)) && open_mpi+=(--allow-run-as-root)
export HOME=$scratch

compile() {
  local mpicc=(env MPICH_CC=cc "$FISIM_MPICH/bin/mpicc" "-Wl,-rpath,$FISIM_MPICH/lib")
  "${mpicc[@]}" "${cflags[@]}" "${sources[@]}" -o "$scratch/mpich"
  "${mpicc[@]}" "${cflags[@]}" tests/clients/any_source.c -o "$scratch/any_source"
  mpicc.openmpi "${cflags[@]}" "${sources[@]}" -o "$scratch/open_mpi"
}

simulate() { sim/cli/fi_sim run --timeout 240 "$@"; }

# Usage: passes mpich|open_mpi RANKS 'FI_SIM_OPTION...' GROUP...
passes() {
  local -n launcher=$1
  local options group
  read -ra options <<<"$3"
  simulate "${options[@]}" -- "${launcher[@]}" -n "$2" "$scratch/$1" "${@:4}" >"$scratch/out"
  for group in "${@:4}"; do grep -x "$group passed on $2 ranks" "$scratch/out"; done
}

order() {
  simulate "$@" -- "${mpich[@]}" -n 4 "$scratch/any_source" >"$scratch/out"
  grep '^order:' "$scratch/out"
}

replay_repeats_the_order() {
  local seed
  # Until two orders differ, or else the replays might agree by themselves.
  for seed in {1..12}; do
    order --seed $seed --record "$scratch/$seed.recording" >"$scratch/$seed.order"
    for _ in 1 2 3; do
      order --replay "$scratch/$seed.recording" >"$scratch/replayed"
      cmp "$scratch/replayed" "$scratch/$seed.order"
    done
    if ! cmp -s "$scratch/1.order" "$scratch/$seed.order"; then return 0; fi
  done
  return 1
}

TESTBRIDGE_TEST_ONLY='' check compile compile
for group in "${all_groups[@]}"; do
  check "mpich.2.$group" passes mpich 2 "" "$group"
done
for ranks in 3 8 64; do
  check "mpich.$ranks" passes mpich $ranks "" "${all_groups[@]}"
done
for seed in 1 2 3; do
  check "mpich.seeded.$seed" passes mpich 4 "--seed $seed" "${two_sided[@]}" one-sided
  # MPI_Finalize closes its endpoint with injects unsent, and `strict` drops them.
  MPIR_CVAR_CH4_OFI_ENABLE_INJECT=0 \
    check "mpich.strict.$seed" passes mpich 4 "--profile strict --seed $seed" "${two_sided[@]}" one-sided
done
for name in cxi verbs; do
  check "mpich.as.$name" passes mpich 4 "--as $name" "${two_sided[@]}" one-sided
done
check mpich.replay replay_repeats_the_order
for ranks in 2 7; do
  check "open_mpi.$ranks" passes open_mpi $ranks "" "${two_sided[@]}" burst truncation
done
check open_mpi.seeded passes open_mpi 4 "--seed 1" "${two_sided[@]}"
finish
