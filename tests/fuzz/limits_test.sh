#!/usr/bin/env bash
# Input that is too large or too deep for tests/fuzz/inputs to keep.
source tests/harness.sh
fi_sim=$(realpath sim/cli/fi_sim)
info=$(realpath tests/fuzz/inputs/fi_info/rxd-1.17)
cd "$scratch" || exit
truncate -s 2G huge

# Usage: refuses MESSAGE COMMAND...
refuses() {
  local status=0
  "${@:2}" 2>err || status=$?
  ((status == 2 && $(wc -c <err) < 400))
  grep -F -- "$1" err
}

script() { "$fi_sim" faults "$1"; }
profile() { "$fi_sim" profile show "$1"; }
fi_info() { "$fi_sim" profile import "$1"; }
suppressions() { "$fi_sim" run --suppress "@$1" -- true; }
recording() { "$fi_sim" run --replay "$1" -- true; }
pin() { "$fi_sim" run --pin "$1" -- true; }
trace() { "$fi_sim" view "$1"; }
results() { "$fi_sim" rerun "$1" --provider absent; }

# Usage: repeated COUNT TEXT
repeated() { head -n "$1" <(yes "$2") | tr -d '\n'; }

# Usage: has_limit KIND MIB
has_limit() {
  local message="is longer than the limit of $(($2 << 20)) bytes"
  refuses "$message" "$1" "$PWD/huge"
  refuses 'is binary or UTF-16' "$1" /dev/zero
  if (($2 <= 16)); then refuses "$message" "$1" <(tr '\0' a </dev/zero); fi
}

long_words() {
  repeated 100000 a >word
  refuses 'a word may have at most' script ./word
  refuses 'there is no rule' suppressions word
  refuses 'is no choice' pin "$PWD/word"
}

deep_keys() {
  { repeated 200000 a. && echo 'a = 1'; } >deep.toml
  refuses 'at most 2000 dots' profile deep.toml
  { repeated 2000 a. && echo 'a = 1'; } >deep.toml
  refuses 'unknown key "a.a"' profile deep.toml
}

deep_trace() {
  { printf '{"type":' && repeated 200000 '[' && repeated 200000 ']' && echo '}'; } >deep.trace
  refuses 'this is not a trace' trace deep.trace
}

many_unknown_caps() {
  sed "s/caps: \[/& $(seq -s ' ' -f 'FI_%g' 1000)/" "$info" >info.txt
  fi_info info.txt >imported.toml
  (($(grep -c '^# Note' imported.toml) == 100))
}

check script has_limit script 16
check profile has_limit profile 16
check fi_info has_limit fi_info 16
check suppressions has_limit suppressions 1
check recording has_limit recording 1024
check pin has_limit pin 1024
check trace refuses 'no larger than 512 MiB' trace huge
check endless_trace refuses 'must be a regular file' trace /dev/zero
check results refuses 'limit of 268435456 bytes' results huge
for case in long_words deep_keys deep_trace many_unknown_caps; do
  check $case $case
done
finish
