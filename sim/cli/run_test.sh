#!/usr/bin/env bash
# `fi_sim run`, as its users see it.
set -u
fi_sim=$(realpath "$1")
gather=$(realpath "$2")
cd "$TEST_TMPDIR" || exit
mkdir tmp
export TMPDIR=$PWD/tmp TEST_UNDECLARED_OUTPUTS_DIR=$PWD
failed=0

fail() {
  printf 'FAILED at line %s: %s\n' "${BASH_LINENO[-2]}" "$1"
  cat out err
  failed=1
}

# Usage: run EXIT_CODE ARGUMENT...
run() {
  "$fi_sim" run "${@:2}" >out 2>err
  local code=$?
  [[ $code == "$1" ]] || fail "exit code $code, not $1"
}

says() { grep -qF -- "$1" err || fail "it did not say: $1"; }
field() { sed -n "s/^  $1  *//p" err; }
gone() { ! kill -0 "$(cat "$1")" 2>/dev/null || fail "a process outlived its run"; }

# Exit codes.
run 0 -- "$gather"
[[ $(tail -n1 err) == 'fi_sim: 24 operations simulated' ]] || fail "wrong count"
run 1 -- sh -c 'exit 7'
says 'the command exited with code 7'
run 1 -- "$gather" misuse
says 'error[op-outside-caps]'
run 2 -- true
says 'no process opened a sim endpoint'
run 2 -- ./absent
says 'cannot run ./absent'
run 2
run 2 --sede 1 -- true
says 'no option --sede'
run 2 --profile gnu -- true
run 2 --faults 'drop nth=x' -- true
says 'line 1, column 10'

# The command's arguments and input are its own.
run 2 printf '%s|' '[a,b]' '' --seed -- -h
[[ $(cat out) == '[a,b]||--seed|--|-h|' ]] || fail "arguments changed"
run 2 -- cat <<<input
[[ $(cat out) == input ]] || fail "input lost"

# Hangs.
run 124 --hang-after 3 -- "$gather" hang
says 'error[hang]: nothing moved for 3s'
says 'receiver/ep0'
run 124 --timeout 0.2 -- sleep 100
says 'error[hang]: timed out after 200ms'

# Nothing outlives a run, whatever ends it.
daemon='setsid sh -c "trap \"\" TERM; echo \$\$ >daemon.new; mv daemon.new daemon; exec sleep 100" &
  until [ -e daemon ]; do sleep 0.05; done'
run 2 -- sh -c "$daemon"
gone daemon
for signal in TERM KILL; do
  rm daemon
  "$fi_sim" run -- sh -c "$daemon; sleep 100" >out 2>err &
  until [[ -e daemon ]]; do sleep 0.05; done
  kill -s $signal $!
  wait $! 2>/dev/null
  for _ in {1..600}; do
    [[ $signal == KILL && -n $(ls tmp) ]] && sleep 0.1
  done
  gone daemon
done

# Faults.
run 1 --faults 'fail tsend from=b nth=2 err=FI_ENOSPC' -- "$gather"
says 'gather: No space left on device'
run 0 --faults 'refuse tsend from=c nth=4 times=30' -- "$gather"
run 1 --faults 'refuse tsend from=c nth=5' -- "$gather"
says "'refuse tsend from=c nth=5' never fired"
run 0 --faults 'crash c' -- sh -c "'$gather'; true"
run 1 -- "$gather" inject 'fail tsend nth=3 err=ENOMEM'
says '1 unfired: fail tsend nth=3'
says 'gather: Cannot allocate memory'
run 1 -- "$gather" inject 'flail'
says 'line 1, column 1'

# A search finds a bug, shrinks it, and says how to repeat it.
run 1 --seeds 200 --json found.json --junit found.xml -- "$gather" careless
says 'to 1 departure from the calm run'
says 'the 3rd fi_tsend of b/ep0 returns -FI_EAGAIN'
grep -q '"pin": "refuse:b/ep0:tsend:3"' found.json || fail "no JSON"
grep -q '<failure' found.xml || fail "no JUnit"
repeat=$(field repeat) recording=$(field saved) pin=$(field pin)
eval "run 1 ${repeat#fi_sim run}"
run 1 --replay "$recording" -- "$gather" careless
says 'the run failed: the command exited with code 4'
run 1 --pin "$pin" -- "$gather" careless
run 0 --pin "$pin" -- "$gather"
run 0 --seeds 8 --shard 1/2 --self-check -- "$gather"
says '4 seeds passed under strict'

# A replay has the recorded order, which timing alone would not give.
for seed in 2 3; do
  run 0 --seed $seed --record order.rec -- "$gather"
  mv out recorded
  for _ in 1 2; do
    run 0 --replay order.rec -- "$gather"
    cmp -s out recorded || fail "the order differs from $(cat recorded)"
  done
done
run 1 --replay order.rec -- "$gather" count 3
says 'no longer fits its recording'
head -n 20 order.rec >cut.rec
run 2 --replay cut.rec -- "$gather"
says 'cut.rec: it is damaged'

# Profiles.
run 1 --profile default,strict --faults 'refuse tsend size=2' -- "$gather"
says 'strict   failed'
run 0 --as tcp -- "$gather"
says "'tcp' is simulated"

[[ -z $(ls tmp) ]] || fail "files were left behind: $(ls tmp)"
exit $failed
