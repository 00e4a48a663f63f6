#!/usr/bin/env bash
# `fi_sim profile`, as a user types it.
source tests/harness.sh

profile() { sim/cli/fi_sim profile "$@"; }

# Usage: refuses MESSAGE ARGUMENT...
refuses() {
  local status=0
  profile "${@:2}" >"$scratch/out" 2>"$scratch/err" || status=$?
  ((status == 2))
  [[ ! -s $scratch/out ]]
  grep -F -- "$1" "$scratch/err"
}

lists() {
  profile list >"$scratch/out"
  grep -E '^gni +1\.17 +source ' "$scratch/out"
}

shows_a_file_that_loads() {
  profile show gni --set tx_size=4 --set quirks.source_always_zero=true >"$scratch/mine.toml"
  profile compare gni "$scratch/mine.toml" | tail -n +2 | tr -s ' ' >"$scratch/out"
  diff "$scratch/out" - <<END
tx_size 500 4
quirks.source_always_zero false true
END
}

imports_from_a_pipe() {
  sed 's/^/> /' sim/fabric/profile/testdata/rxd-1.17.txt | profile import >"$scratch/mine.toml"
  profile show "$scratch/mine.toml" >"$scratch/out"
  grep -x 'inject_size = 1256' "$scratch/out"
  grep -x 'full_queue_drops_posts = true' "$scratch/out"
}

check list lists
check show shows_a_file_that_loads
check import imports_from_a_pipe
check unknown_profile refuses 'did you mean "verbs"' show verb
check unknown_key refuses 'did you mean "tx_size"' show gni --set txsize=1
check one_to_compare refuses 'two or more' compare gni
check nothing_to_import refuses 'no fi_info entry' import
check absent_provider refuses 'provider "absent"' probe absent
check bad_patience refuses 'a span such as' probe absent --patience soon
finish
