#include "sim/search/fit.h"

#include <algorithm>
#include <cstdint>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace fisim::search {
namespace {

// Refusals are left out, since a recording keeps only the first of a streak.
int64_t CountSteps(const Orders& orders) {
  int64_t count = 0;
  for (const auto& [actor, steps] : orders) {
    count += std::ranges::count_if(steps, [](const std::string& step) {
      return !absl::StartsWith(step, "refuse ");
    });
  }
  return count;
}

}  // namespace

void CheckHangFits(const Recording& recording, Result& result) {
  const int64_t recorded = CountSteps(recording.orders);
  const int64_t taken = CountSteps(result.orders);
  if (taken >= recorded) return;
  absl::StrAppend(&result.report,
                  "fi_sim: warning[replay]: the run was ended after ", taken,
                  " of its recording's ", recorded,
                  " steps, so the replay itself may have held it up; to name "
                  "a divergence, give --timeout and --hang-after more time\n");
}

void CheckFit(const Recording& recording, const choice::Choices& unreached,
              Result& result) {
  std::string misfit;
  if (!unreached.empty()) {
    misfit = absl::StrCat("the run never came to where ",
                          choice::Describe(unreached.front()));
  } else if (recording.operations != 0 &&
             recording.operations != result.operations) {
    misfit = absl::StrCat("it has ", recording.operations,
                          " operations, and the run had ", result.operations);
  } else {
    return;
  }
  absl::StrAppend(&result.report,
                  "fi_sim: error[replay]: the recording no longer fits the "
                  "program: ",
                  misfit, "\n");
  if (!result.failed()) {
    result.ending = Ending::kFailed;
    result.cause = "error[replay]";
  }
}

}  // namespace fisim::search
