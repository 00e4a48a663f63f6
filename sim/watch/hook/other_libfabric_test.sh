#!/bin/sh
# Runs a case of hook_test ($1), over rxm, with libfabric under another name.
set -eu
cp "$(ldd "$1" | awk '$1 ~ /^libfabric/ { print $3 }')" "$TEST_TMPDIR/libvendor.so"
LD_PRELOAD=$TEST_TMPDIR/libvendor.so "$1" --gtest_filter=HookTest.LeavesACorrectProgramAlone |
  grep -F '[  PASSED  ] 1 test'
