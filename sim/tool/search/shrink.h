// Cuts a failing run's choices down to those that the failure needs.
#ifndef SIM_TOOL_SEARCH_SHRINK_H_
#define SIM_TOOL_SEARCH_SHRINK_H_

#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "sim/decide/choice/choice.h"

namespace fisim::search {

// Runs with only these choices. If that gives the same failure, returns those
// of them that the run came to.
using Reproduce =
    absl::FunctionRef<std::optional<choice::Choices>(const choice::Choices&)>;

struct ShrinkLimits {
  uint64_t runs = 5000;
  absl::Duration time = absl::InfiniteDuration();
};

struct Shrunk {
  choice::Choices choices;
  // Whether no single choice can go. If not, a limit was reached first.
  bool minimal = false;
};

// `choices` must give the failure.
Shrunk Shrink(choice::Choices choices, Reproduce reproduce,
              const ShrinkLimits& limits = {});

}  // namespace fisim::search

#endif  // SIM_TOOL_SEARCH_SHRINK_H_
