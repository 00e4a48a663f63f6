#!/usr/bin/env bash
# fi_sim rerun on one host, from a bundle that has been unpacked somewhere else.
bundle=$PWD/tests/hardware/cases_bundle.tar.gz
source tests/hardware/checks.sh

run 1 "$cases" --gtest_filter='Rerun.*' --gtest_output=xml:sim.xml
run 1 "$cases" --gtest_filter='Rerun.Trusts*' --gtest_output=json:sim.json
tar -xf "$bundle"
mv cases_bundle 'some where'
bin="$PWD/some where/bin"

run 1 "$bin/fi_sim" rerun --provider 'tcp;ofi_rxm' sim.xml
printed_the_table

# As on a host whose C library is older than the bundle's.
echo 'glibc 99' >'some where/lib/system/version'
# LeakSanitizer takes the loader's own memory for leaks when the loader is run as
# the program, as it is here.
export LSAN_OPTIONS=detect_leaks=0
run 0 "$bin/fi_sim" rerun --provider 'tcp;ofi_rxm' sim.json
printed '^1 not reproduced$'
run 0 "$bin/cases" --gtest_filter=Rerun.Passes --gtest_output=xml:passed.xml
unset LSAN_OPTIONS

run 0 env FI_HOOK=fisim FI_SIM_REAL_PROVIDER='tcp;ofi_rxm' "$cases" --gtest_filter='Hooked.Counts*'
printed 'cannot be given, and does not pass without'

run 0 "$fi_sim" rerun --provider tcp passed.xml
printed 'No case failed'
run 2 "$fi_sim" rerun --provider absent sim.json
printed '^fi_sim: libfabric has no provider "absent"'
run 2 "$fi_sim" rerun --provider tcp --launcher false sim.json
printed 'left no result'
echo PASSED >other.txt
run 2 "$fi_sim" rerun --provider tcp other.txt
printed 'other.txt: this is not a result file'
