// The variables that make libfabric load `sim`, and tell it of its run.
#ifndef SIM_TOOL_LAUNCH_ENVIRONMENT_H_
#define SIM_TOOL_LAUNCH_ENVIRONMENT_H_

#include <string>

#include "absl/status/status.h"
#include "fisim/settings.h"

namespace fisim::launch {

// Changes this process's environment, for the program to inherit.
// `settings.run_dir` must exist, and they must be run::SelfContained.
absl::Status Export(Settings settings, const std::string& plugin_directory);

}  // namespace fisim::launch

#endif  // SIM_TOOL_LAUNCH_ENVIRONMENT_H_
