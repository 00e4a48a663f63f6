// Runs one case of a test program on a real provider.
#ifndef SIM_TOOL_RERUN_RERUN_H_
#define SIM_TOOL_RERUN_RERUN_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "sim/tool/rerun/results.h"

namespace fisim::rerun {

struct Options {
  std::string provider;
  std::string domain;
  // A shell's words to put before the program: "srun -N 2".
  std::string launcher;
  // The test program; empty for the one that gave the result.
  std::string program;
  absl::Duration timeout;
  // Whether the hook comes between, to apply faults and to check.
  bool hook = true;
};

// An error means that no case can be run this way, or that the user
// interrupted.
absl::StatusOr<CaseResult> Rerun(const CaseResult& simulated,
                                 const Options& options);

}  // namespace fisim::rerun

#endif  // SIM_TOOL_RERUN_RERUN_H_
