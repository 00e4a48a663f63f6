#include "sim/watch/check/print.h"

#include <cstdio>
#include <map>
#include <utility>

#include "absl/strings/str_format.h"
#include "sim/watch/check/words.h"

namespace fisim::check {

void Print(const Finding& finding) {
  std::fputs(ToString(finding).c_str(), stderr);
}

std::string Summary(std::span<const Finding> findings) {
  if (findings.empty()) return "";
  // Errors sort ahead of warnings.
  std::map<std::pair<std::string, std::string>, uint64_t> counts;
  uint64_t errors = 0;
  for (const Finding& finding : findings) {
    uint64_t& count = counts[{Badge(finding), ToString(finding.at)}];
    if (count == 0 && finding.error()) ++errors;
    count += finding.count;
  }
  std::string text =
      absl::StrFormat("fi_sim: %s, %s\n", Counted(errors, "error"),
                      Counted(counts.size() - errors, "warning"));
  for (const auto& [key, count] : counts) {
    const auto& [badge, site] = key;
    absl::StrAppendFormat(&text, "  %s, %s%s%s\n", badge,
                          Counted(count, "time"), site.empty() ? "" : ", at ",
                          site);
  }
  return text;
}

}  // namespace fisim::check
