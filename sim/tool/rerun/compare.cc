#include "sim/tool/rerun/compare.h"

#include <algorithm>
#include <array>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "sim/util/text.h"

namespace fisim::rerun {
namespace {

constexpr std::array kVerdictNames = {"reproduced", "failed differently",
                                      "not reproduced", "skipped"};

std::vector<absl::string_view> Lines(absl::string_view text) {
  return absl::StrSplit(text, absl::ByAnyChar("\r\n"), absl::SkipWhitespace());
}

// "mailbox_test.cc:31", if the line opens with a place in a source file.
std::string PlaceIn(absl::string_view line) {
  const std::vector<absl::string_view> parts =
      absl::StrSplit(line, absl::MaxSplits(':', 2));
  if (parts.size() < 2 || absl::StrContains(parts[0], ' ') ||
      parts[1].empty() || !std::ranges::all_of(parts[1], absl::ascii_isdigit)) {
    return "";
  }
  return absl::StrCat(parts[0].substr(parts[0].rfind('/') + 1), ":", parts[1]);
}

std::string CauseIn(absl::string_view line) {
  if (const size_t at = line.find("fi_sim: error["); at != line.npos) {
    line.remove_prefix(line.find("error[", at));
    return std::string(line.substr(0, line.find(']') + 1));
  }
  if (absl::StrContains(line, " signal ") ||
      absl::StartsWith(line, "exited with error code")) {
    return "crash";
  }
  return line == "timed out" ? "error[hang]" : PlaceIn(line);
}

// GoogleTest heads a failure with where it was raised. For a case with ranks
// that is just the start of the case, so it counts only if nothing else does.
std::vector<std::string> CausesOf(const CaseResult& result) {
  std::vector<std::string> causes;
  std::vector<std::string> headings;
  for (const absl::string_view line : Lines(result.text)) {
    const std::string cause = CauseIn(line);
    const bool heading = absl::EndsWith(line, cause) ||
                         absl::EndsWith(line, cause + ": Failure");
    auto& list = heading && !PlaceIn(line).empty() ? headings : causes;
    if (!cause.empty() && std::ranges::count(list, cause) == 0) {
      list.push_back(cause);
    }
  }
  return causes.empty() ? headings : causes;
}

std::string Summary(const CaseResult& result) {
  constexpr size_t kMostCauses = 2;
  std::vector<std::string> causes = CausesOf(result);
  if (causes.size() > kMostCauses) {
    causes.resize(kMostCauses);
    causes.emplace_back("...");
  }
  return causes.empty() ? "failed" : absl::StrJoin(causes, ", ");
}

std::string RealColumn(const Pair& pair) {
  const Verdict verdict = Compare(pair);
  const std::string name = kVerdictNames[static_cast<size_t>(verdict)];
  if (verdict == Verdict::kNotReproduced) return name + ": it passed";
  if (verdict != Verdict::kSkipped) return name + ": " + Summary(pair.real);
  std::vector<absl::string_view> reason = Lines(pair.real.text);
  std::erase_if(reason, [](auto line) { return !PlaceIn(line).empty(); });
  return absl::StrCat(name, ": ", absl::StrJoin(reason, " "));
}

}  // namespace

Verdict Compare(const Pair& pair) {
  if (pair.real.status == CaseResult::kPassed) return Verdict::kNotReproduced;
  if (pair.real.status == CaseResult::kSkipped) return Verdict::kSkipped;
  const std::vector<std::string> before = CausesOf(pair.simulated);
  return before.empty() ||
                 std::ranges::any_of(CausesOf(pair.real),
                                     [&](const std::string& cause) {
                                       return std::ranges::count(before, cause);
                                     })
             ? Verdict::kReproduced
             : Verdict::kFailedDifferently;
}

std::string SideBySide(std::span<const Pair> pairs,
                       absl::string_view provider) {
  std::vector<util::Row> rows = {
      {"case", "on sim", absl::StrCat("on ", provider)}};
  std::array<int, kVerdictNames.size()> counts{};
  for (const Pair& pair : pairs) {
    ++counts[static_cast<size_t>(Compare(pair))];
    rows.push_back(
        {pair.simulated.name, Summary(pair.simulated), RealColumn(pair)});
    for (const absl::string_view fault : Lines(pair.real.not_applied)) {
      rows.push_back({"", "", absl::StrCat("  not applied: ", fault)});
    }
  }
  std::vector<std::string> totals;
  for (size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] > 0) {
      totals.push_back(absl::StrCat(counts[i], " ", kVerdictNames[i]));
    }
  }
  return absl::StrCat(util::FormatTable(rows), absl::StrJoin(totals, ", "),
                      "\n");
}

}  // namespace fisim::rerun
