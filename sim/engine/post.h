// Whether an operation is accepted: limits, capabilities, room, and what seeds
// and faults have to say.
#ifndef SIM_ENGINE_POST_H_
#define SIM_ENGINE_POST_H_

#include "sim/api/operation.h"
#include "sim/engine/context.h"
#include "sim/engine/triggers.h"

namespace fisim::engine {

// The negative code for an operation that `context` could never carry out,
// else 0.
int Validate(const Context& context, const api::Operation& operation);

// Returns what the libfabric call does. `work` is null unless the operation was
// triggered. The caller must have the world Settle afterwards.
ssize_t Post(Context& context, const api::Operation& operation,
             const Work* work);

}  // namespace fisim::engine

#endif  // SIM_ENGINE_POST_H_
