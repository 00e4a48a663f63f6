# shellcheck shell=bash
# For the tests of `fi_sim run`, each of which has a directory of its own.
source tests/harness.sh
fi_sim=$(realpath sim/cli/fi_sim)
gather=$(realpath sim/tool/cli/gather)
hello=$(realpath sim/tool/cli/hello)
steps=$(realpath sim/tool/cli/steps)
ulimit -c 0
# A sanitizer would turn the crashes that these tests make into exit codes.
export ASAN_OPTIONS=handle_segv=0:detect_leaks=0

# Usage: run EXIT_CODE ARGUMENT...
run() {
  local code=0
  "$fi_sim" run "${@:2}" >out 2>err || code=$?
  cat err
  [[ $code == "$1" && -z $(ls tmp) ]]
}

says() { grep -qF -- "$1" err; }
never_says() { ! says "$1"; }
field() { sed -n "s/^  $1  *//p" err; }

in_own_directory() {
  mkdir -p "$scratch/$1/tmp"
  cd "$scratch/$1"
  export TMPDIR=$PWD/tmp TEST_UNDECLARED_OUTPUTS_DIR=$PWD
  "$1"
}

# Usage: check_each FUNCTION...
check_each() {
  local name
  for name in "$@"; do check "$name" in_own_directory "$name"; done
  finish
}
