# shellcheck shell=bash
# Test cases for shell scripts. Source this, call `check` for each case, and end
# with `finish`. Results also go to $XML_OUTPUT_FILE, in JUnit's format, and
# Bazel's --test_filter picks cases by a regular expression.

# These are meant for the script, not for GoogleTest programs that it runs.
export -n XML_OUTPUT_FILE TESTBRIDGE_TEST_ONLY

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cases=()
failures=0

# Runs COMMAND, which may be a function, under `set -e`, and shows its output if
# it fails. NAME must be free of XML's special characters.
# Usage: check NAME COMMAND...
check() {
  local name=$1 start=$SECONDS status result=
  [[ $name =~ ${TESTBRIDGE_TEST_ONLY:-.} ]] || return 0
  : >"$scratch/output"
  (
    set -ex -o pipefail
    "${@:2}"
  ) >>"$scratch/output" 2>&1 </dev/null
  status=$?
  if ((status == 0)); then
    echo "[       OK ] $name ($((SECONDS - start)) s)"
  else
    tail -n 60 "$scratch/output"
    echo "[  FAILED  ] $name (exit code $status)"
    result="<failure message=\"exit code $status\"/>"
    failures=$((failures + 1))
  fi
  cases+=("<testcase name=\"$name\" time=\"$((SECONDS - start))\">$result</testcase>")
}

finish() {
  cat >"${XML_OUTPUT_FILE:-/dev/null}" <<END
<testsuites><testsuite name="${0##*/}" tests="${#cases[@]}" failures="$failures">
${cases[*]}
</testsuite></testsuites>
END
  exit $((failures > 0 || ${#cases[@]} == 0))
}
