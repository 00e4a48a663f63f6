#include "sim/tool/search/fit.h"

#include <string>

#include "absl/strings/str_cat.h"

namespace fisim::search {
namespace {

constexpr char kCause[] = "error[replay]";

// Empty if there is none.
std::string Misfit(const Recording& recording, const choice::Choices& unreached,
                   const Result& result) {
  if (!result.misfit.empty() || recording.steps_cut) {
    return absl::StrCat(
        recording.steps_cut
            ? "the recording was cut short, and the run went on freely"
            : "the run no longer fits its recording",
        result.misfit.empty() ? "" : "; the first divergence:\n  ",
        result.misfit);
  }
  // Between processes, timing decides whether some choices come up.
  if (!result.exact) return "";
  constexpr char kUnfit[] = "the recording no longer fits the program: ";
  if (!unreached.empty()) {
    return absl::StrCat(kUnfit, "the run never came to where ",
                        choice::Describe(unreached.front()));
  }
  if (recording.operations == 0 || recording.operations == result.operations)
    return "";
  return absl::StrCat(kUnfit, "it has ", recording.operations,
                      " operations, and the run had ", result.operations);
}

}  // namespace

void CheckFit(const Recording& recording, const choice::Choices& unreached,
              Result& result) {
  if (!result.began && result.ending == Ending::kUnusable) return;
  const auto say = [&](absl::string_view badge, const auto&... words) {
    absl::StrAppend(&result.report, "fi_sim: ", badge, ": ", words..., "\n");
  };
  const bool failed_again = result.failed() && result.cause == recording.cause;
  if (const std::string misfit = Misfit(recording, unreached, result);
      !misfit.empty()) {
    say(failed_again ? "warning[replay]" : kCause, misfit);
    if (!failed_again) result.Fail(kCause);
  }
  if (recording.cause.empty() || failed_again) return;
  say(kCause, "the recorded failure did not come again: ", recording.cause);
  result.Fail(kCause);
}

}  // namespace fisim::search
