# Makes Markdown tables of lines "WORK COLUMN NANOSECONDS [BYTES]". The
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
  if ($2 !~ /^sim|^memcpy|^instructions|-hooked$/ && (!($1 in peer) || $3 < best[$1, peer[$1]])) peer[$1] = $2
  if ($4 != "") heap[$1] = $4
}

function heading(titles, i, cells) {
  close("sort -V")
  printf "\n| %s |\n|", titles
  for (i = split(titles, cells, "|"); i > 0; --i) printf "---|"
  print ""
  fflush()
}

END {
  heading("Work | Fastest peer | `fi_sim run` | The plugin | With `FI_SIM_CHECK=0` | Also")
  for (i = 1; i <= count; ++i) {
    work = works[i]
    fastest = work in peer ? peer[work] ", " duration(best[work, peer[work]]) : ""
    also = ""
    if (best[work, "memcpy"] != "") also = "memcpy " duration(best[work, "memcpy"])
    if (work in heap) also = sprintf("%.1f MiB", heap[work] / 1048576)
    printf "| `%s` | %s | %s | %s | %s | %s |\n", work, fastest, beside_peer(work, "sim-run"),
      beside_peer(work, "sim"), beside_peer(work, "sim-unchecked"), also | "sort -V"
  }

  heading("Work | `--profile verbs-rxm` | `--profile strict` | An idle fault rule | `--seed` | " \
    "`--record` | `--trace` | The hook over `shm`")
  columns = split("sim-rxm sim-strict sim-faults sim-seeded sim-record sim-trace shm-hooked", names)
  for (i = 1; i <= count; ++i) {
    if (best[works[i], "sim-record"] == "") continue
    row = "| `" works[i] "` |"
    for (j = 1; j <= columns; ++j) row = row " " beside_peer(works[i], names[j]) " |"
    print row | "sort -V"
  }

  heading("Instructions | `shm` | `fi_sim run` | The plugin | With `FI_SIM_CHECK=0`")
  for (i = 1; i <= count; ++i) {
    work = works[i]
    if (best[work, "instructions-run"] == "") continue
    printf "| `%s` | %.0f | %.0f | %.0f | %.0f |\n", work, best[work, "instructions-peer"],
      best[work, "instructions-run"], best[work, "instructions-plugin"],
      best[work, "instructions-unchecked"] | "sort -V"
  }
}
