# Makes a Markdown table of lines "WORK COLUMN NANOSECONDS [BYTES]". The
# ratios are the fastest peer's time over sim's, so more is better.

function duration(ns) {
  if (ns == "") return ""
  if (ns < 1e4) return sprintf("%.0f ns", ns)
  if (ns < 1e7) return sprintf("%.1f us", ns / 1e3)
  return sprintf("%.1f ms", ns / 1e6)
}

function beside_peer(work, column, ns) {
  ns = best[work, column]
  if (ns == "" || !(work in peer)) return duration(ns)
  return sprintf("%s, %.2fx", duration(ns), best[work, peer[work]] / ns)
}

$1 == "error" {
  if (!seen[$0]++) print > "/dev/stderr"
  next
}

{
  if (!seen[$1]++) works[++count] = $1
  if (best[$1, $2] == "" || $3 < best[$1, $2]) best[$1, $2] = $3 + 0
  if ($2 !~ /^sim|^memcpy|-hooked$/ && (!($1 in peer) || $3 < best[$1, peer[$1]])) peer[$1] = $2
  if ($4 != "") heap[$1] = $4
}

END {
  print "| Work | Fastest peer | sim | FI_SIM_CHECK=0 | Also |"
  print "|---|---|---|---|---|"
  fflush()
  for (i = 1; i <= count; ++i) {
    work = works[i]
    fastest = work in peer ? peer[work] ", " duration(best[work, peer[work]]) : ""
    also = ""
    if (best[work, "memcpy"] != "") also = "memcpy " duration(best[work, "memcpy"])
    if (best[work, "sim-seeded"] != "") also = "seeded " duration(best[work, "sim-seeded"])
    if (best[work, "sim-context"] != "") also = "under FI_CONTEXT2 " duration(best[work, "sim-context"])
    if (best[work, "shm-hooked"] != "") also = "checker over shm " duration(best[work, "shm-hooked"])
    if (work in heap) also = sprintf("%.1f MiB", heap[work] / 1048576)
    printf "| %s | %s | %s | %s | %s |\n", work, fastest, beside_peer(work, "sim"),
      beside_peer(work, "sim-unchecked"), also | "sort -V"
  }
}
