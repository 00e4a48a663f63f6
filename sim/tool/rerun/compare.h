// A simulated failure, and what became of it on a real provider.
#ifndef SIM_TOOL_RERUN_COMPARE_H_
#define SIM_TOOL_RERUN_COMPARE_H_

#include <cstdint>
#include <span>
#include <string>

#include "absl/strings/string_view.h"
#include "sim/tool/rerun/results.h"

namespace fisim::rerun {

struct Pair {
  CaseResult simulated;
  CaseResult real;
};

enum class Verdict : uint8_t {
  // It failed again, and the two have a hang, a crash, a finding or a failed
  // assertion in common.
  kReproduced,
  kFailedDifferently,
  kNotReproduced,
  kSkipped,
};

Verdict Compare(const Pair& pair);

// A row for each pair, and a last line that counts the verdicts.
std::string SideBySide(std::span<const Pair> pairs, absl::string_view provider);

}  // namespace fisim::rerun

#endif  // SIM_TOOL_RERUN_COMPARE_H_
