// The values that a fault script's words stand for. Each function returns
// nothing for text that is no such value.
#ifndef SIM_DECIDE_CHOICE_VALUES_H_
#define SIM_DECIDE_CHOICE_VALUES_H_

#include <cstdint>
#include <optional>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "sim/decide/choice/rule.h"

namespace fisim::choice {

// 12, 0x1f, or 4K.
std::optional<uint64_t> ParseNumber(absl::string_view text);
// 3, 3..5, 3.. or ..5.
std::optional<Range> ParseRange(absl::string_view text);
// 0.05 or 5%; more than 0, and at most 1.
std::optional<double> ParseProbability(absl::string_view text);
// 1.5s; finite, and not negative.
std::optional<absl::Duration> ParseSpan(absl::string_view text);
// FI_EIO, EIO, -FI_EIO or 5, as a positive errno.
std::optional<int> ParseErrno(absl::string_view text);
// Calls and families of calls, joined by commas.
std::optional<CallSet> ParseCalls(absl::string_view text);

// The data transfers, and those of them that are not receives.
CallSet Transfers();
CallSet Transmits();

}  // namespace fisim::choice

#endif  // SIM_DECIDE_CHOICE_VALUES_H_
