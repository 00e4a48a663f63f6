// Runs an unmodified program on `sim`, in a fresh job, and says how it went.
#ifndef SIM_TOOL_LAUNCH_PROGRAM_H_
#define SIM_TOOL_LAUNCH_PROGRAM_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "sim/tool/launch/layout.h"
#include "sim/tool/search/trial.h"

namespace fisim::launch {

struct Program {
  std::vector<std::string> command;
  std::string plugin_directory;
  // If set, fisim starts these ranks in place of the command.
  std::optional<Layout> layout;
};

// The directory of the plugin that was built or installed with this program.
absl::StatusOr<std::string> FindPluginDirectory();

// Nothing that the program starts outlives the call, nor this process.
search::Result RunProgram(const Program& program, const search::Trial& trial);

}  // namespace fisim::launch

#endif  // SIM_TOOL_LAUNCH_PROGRAM_H_
