// Runs an unmodified program on `sim`, in a fresh job, and says how it went.
#ifndef SIM_LAUNCH_PROGRAM_H_
#define SIM_LAUNCH_PROGRAM_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "sim/search/trial.h"

namespace fisim::launch {

struct Program {
  std::vector<std::string> command;
  std::string plugin_directory;
};

// The directory of the plugin that was built or installed with this program.
absl::StatusOr<std::string> FindPluginDirectory();

// The jobs that runs under way have made. Some may be other users'.
std::vector<std::string> JobsOfRuns();

// The trial's `faults` must be a script's text. Nothing that the program starts
// outlives the call, nor this process.
search::Result RunProgram(const Program& program, const search::Trial& trial);

}  // namespace fisim::launch

#endif  // SIM_LAUNCH_PROGRAM_H_
