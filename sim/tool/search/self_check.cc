#include "sim/tool/search/self_check.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "sim/tool/search/child.h"

namespace fisim::search {
namespace {

// Empty if there is none.
std::string FirstDifference(const Result& first, const Result& second) {
  if (!second.misfit.empty()) {
    return absl::StrCat("in their steps\n  ", second.misfit, "\n");
  }
  if (first.ending != second.ending || first.cause != second.cause) {
    if (first.trace == second.trace || !first.exact) {
      return absl::StrCat("in how they end\n  first  ", Name(first.ending), " ",
                          first.cause, "\n  second ", Name(second.ending), " ",
                          second.cause, "\n", second.report);
    }
  }
  if (first.trace == second.trace) return "";
  const std::vector<absl::string_view> a = absl::StrSplit(first.trace, '\n');
  const std::vector<absl::string_view> b = absl::StrSplit(second.trace, '\n');
  const size_t at = std::ranges::mismatch(a, b).in1 - a.begin();
  const auto line = [at](const std::vector<absl::string_view>& lines) {
    return at < lines.size() && !lines[at].empty() ? lines[at]
                                                   : "(nothing more)";
  };
  return absl::StrCat("at event ", at + 1, "\n  after  ",
                      at > 0 ? a[at - 1] : "(the start)", "\n  first  ",
                      line(a), "\n  second ", line(b), "\n");
}

}  // namespace

Runner SelfChecking(Runner run) {
  return [run = std::move(run)](const Trial& asked) {
    Trial trial = asked;
    trial.wants_trace = true;
    Result first = run(trial);
    if (first.ending != Ending::kPassed) return first;

    if (!first.exact && first.steps_cut) {
      return Unusable(
          "cannot make the self-check: the run has more steps than there was "
          "room for; shorten it, or make room in TMPDIR");
    }

    trial.quiet = true;
    trial.on_choice = nullptr;
    if (!first.exact) trial.follow = trial.steps;
    trial.exhaustive = true;
    trial.steps = nullptr;
    const std::string difference = FirstDifference(first, run(trial));
    if (difference.empty()) return first;
    first.ending = Ending::kFailed;
    first.cause = "error[self-check]";
    first.report = absl::StrCat(
        "fi_sim: error[self-check]: two runs with one seed differ ", difference,
        "  fix    look for what the seed does not fix: state left from an "
        "earlier run, a real clock, random numbers, an order by address\n");
    return first;
  };
}

}  // namespace fisim::search
