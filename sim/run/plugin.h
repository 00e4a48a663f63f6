// The provider that libfabric loads, and the session that its calls go to.
#ifndef SIM_RUN_PLUGIN_H_
#define SIM_RUN_PLUGIN_H_

#include <rdma/providers/fi_prov.h>

#include "sim/run/session.h"

namespace fisim::run {

const fi_provider& Provider();

// While `session` is not null, libfabric's calls go to it, and not to the one
// that this process shares with others.
void SetPrivateSession(Session* session);

// For the hook, once it has seen a utility provider open a fabric of `sim`, and
// before any domain. The simulator's calls are then not the application's, so
// it leaves checking and faulting them to the hook.
void CedeToHook();

}  // namespace fisim::run

#endif  // SIM_RUN_PLUGIN_H_
