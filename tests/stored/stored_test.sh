#!/usr/bin/env bash
# A file of each format, as a release wrote or took it. Every later release must
# open each whole, so the files are never changed.
stored=$(realpath tests/stored/0.1.0)
source sim/tool/cli/harness.sh

profiles() {
  "$fi_sim" profile show "$stored/cluster.toml" >out
  grep -x 'tx_size = 16' out
  # Each field that it has keeps its value.
  "$fi_sim" profile show "$stored/shown.toml" >out
  diff /dev/null <(grep -E '^[a-z_]+ = [^[]+$' "$stored/shown.toml" | grep -vxFf out)
  run 0 --profile "$stored/cluster.toml,$stored/shown.toml" -- "$steps" msgs=2
}

fault_script() {
  run 0 --faults "$stored/script.faults" --trace run.trace -- "$steps" msgs=4
  grep '"fault":"delay tsend nth=3' run.trace
}

suppressions() {
  run 0 --suppress "@$stored/known.supp" -- "$steps" bug _exit
}

pin() {
  run 0 --profile strict --faults "$stored/script.faults" --pin "$stored/seed.pin" -- "$steps" msgs=4
  never_says 'warning[pin]'
}

recordings() {
  run 0 --replay "$stored/passed.rec" -- "$steps" msgs=4
  run 1 --replay "$stored/failed.rec" -- "$steps" msgs=1 bug
  says 'the run failed: error[send-buffer-modified-in-flight]'
  never_says '[replay]'
  run 0 --replay "$stored/gather.rec" -- "$gather"
  cmp out "$stored/gather.out"
}

trace() {
  "$fi_sim" view "$stored/failed.rec" --perfetto -o out.json
  grep 'send-buffer-modified-in-flight' out.json
  "$fi_sim" view "$stored/failed.trace"
  grep 'fi_tsend' failed.html
}

check_each profiles fault_script suppressions pin recordings trace
