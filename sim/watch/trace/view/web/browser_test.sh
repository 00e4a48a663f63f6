#!/usr/bin/env bash
# Opens pages of `fi_sim view` in headless Chromium, with browser_test.js added.
# Usage: browser_test.sh FI_SIM
set -euo pipefail
fi_sim=$1
here=sim/watch/trace/view
work=$(mktemp -d "${TEST_TMPDIR:-/tmp}/view.XXXXXX")

flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-sync
  --disable-background-networking --disable-component-update
  "--window-size=1400,900" "--user-data-dir=$work/profile")
((EUID != 0)) || flags+=(--no-sandbox)

# Usage: check NAME, for NAME.trace and the checks of that name.
check() {
  local page=$work/$1.html verdict
  "$fi_sim" view "$work/$1.trace" -o "$page" >/dev/null
  { echo '<script>' && cat "$here/web/browser_test.js" && echo '</script>'; } >>"$page"
  verdict=$(HOME=$work "${CHROMIUM:-chromium}" "${flags[@]}" --dump-dom \
    "file://$page#$1" 2>"$work/log" | sed -n 's/.*<output>\(.*\)<\/output>.*/\1/p')
  echo "$1: ${verdict:-$(cat "$work/log")}"
  [[ $verdict == passed ]]
}

cp "$here/testdata/version1.trace" "$work/small.trace"
markup='</script><img src=x onerror=window.ran=1>'
sed -E "s,client|drop tsend|nothing|FI_SIM_SEED,$markup,g" \
  "$work/small.trace" >"$work/markup.trace"
head -1 "$work/small.trace" >"$work/empty.trace"
awk -v messages=20000 -f "$here/web/ring.awk" >"$work/large.trace"

status=0
for name in small markup empty large; do check "$name" || status=1; done
exit "$status"
