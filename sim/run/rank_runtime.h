// Under `fi_sim run -n`: the launcher's scheduler, as this process's simulator
// sees it.
#ifndef SIM_RUN_RANK_RUNTIME_H_
#define SIM_RUN_RANK_RUNTIME_H_

#include <memory>
#include <string>

#include "sim/api/runtime.h"
#include "sim/decide/ranks/agent.h"
#include "sim/fabric/wire/job.h"
#include "sim/run/session.h"

namespace fisim::run {

// Puts a session that is yet to be made under the scheduler.
void ScheduleAsRank(ranks::Agent& agent, Session::Options& options);

// From now on the scheduler makes that session's automatic progress, and can
// ask why it hangs. The session must never end.
void ObeyLauncher(ranks::Agent& agent, Session& session,
                  const std::string& run_dir);

}  // namespace fisim::run

#endif  // SIM_RUN_RANK_RUNTIME_H_
