#!/usr/bin/env bash
# fi_pingpong over libfabric's rxm, over simulated verbs.
source tests/harness.sh
fi_sim=$(realpath sim/cli/fi_sim)
cd "$scratch" || exit
export TMPDIR=$scratch

# The client's exit code goes to the file `code`.
cat >pair <<'END'
ping_pong() { fi_pingpong -p 'verbs;ofi_rxm' -e rdm -S 64 -I 20 -c "$@"; }
FI_SIM_NAME=server ping_pong &
until FI_SIM_NAME=client ping_pong 127.0.0.1 2>client; code=$?; ((code != 111)); do
  sleep 0.05
done
echo $code >code
((code != 0)) || wait $!
END

run() { "$fi_sim" run --as verbs --timeout 120 "$@" -- bash pair; }

passes() {
  run --seed "$1"
  [[ $(<code) == 0 ]]
}

a_fault_crashes_a_process_in_a_call() {
  run --faults 'crash send from=client nth=3' 2>err || true
  grep "client was crashed by the fault" err
  [[ $(<code) == 137 ]]
}

for seed in {1..8}; do check "seed.$seed" passes "$seed"; done
check crash a_fault_crashes_a_process_in_a_call
finish
