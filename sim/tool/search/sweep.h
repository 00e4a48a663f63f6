// Runs seed after seed, in parallel, up to the first that fails.
#ifndef SIM_TOOL_SEARCH_SWEEP_H_
#define SIM_TOOL_SEARCH_SWEEP_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "sim/tool/search/hunt.h"
#include "sim/tool/search/trial.h"

namespace fisim::search {

struct Swept {
  // The lowest seed that failed, however many workers there were.
  std::optional<uint64_t> failing_seed;
  Result failure;
  // Whether that run died, and took its choices with it.
  bool died = false;
  std::unique_ptr<ScratchFile> steps;  // Of that run, if the trial wants any.
  uint64_t seeds_run = 0;
  // The counts and warnings of the runs that passed.
  Result totals;
};

// The settings of `trial` say which seeds, and how many at once.
absl::StatusOr<Swept> Sweep(const Subject& subject, Trial trial);

}  // namespace fisim::search

#endif  // SIM_TOOL_SEARCH_SWEEP_H_
