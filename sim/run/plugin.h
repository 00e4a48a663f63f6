#ifndef SIM_RUN_PLUGIN_H_
#define SIM_RUN_PLUGIN_H_

#include "sim/run/run.h"

namespace fisim::run {

// While `run` is not null, libfabric's calls go to it, and not to the run that
// this process shares with others.
void SetPrivateRun(Run* run);

}  // namespace fisim::run

#endif  // SIM_RUN_PLUGIN_H_
