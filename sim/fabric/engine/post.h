// Whether an operation is accepted: limits, capabilities, room, and what seeds
// and faults have to say.
#ifndef SIM_FABRIC_ENGINE_POST_H_
#define SIM_FABRIC_ENGINE_POST_H_

#include "sim/api/operation.h"
#include "sim/fabric/engine/context.h"
#include "sim/fabric/engine/triggers.h"

namespace fisim::engine {

// The negative code for an operation that `context` could never carry out,
// else 0.
int Validate(const Context& context, const api::Operation& operation);

// The program's post. Returns what the libfabric call does, after which the
// context may be gone. `patience` counts its refusals.
ssize_t Submit(Context& context, const api::Operation& operation,
               Patience& patience);

// These two leave it to the caller to have the world Settle. The first is one
// try of a replay's, and the second starts triggered work.
ssize_t Try(Context& context, const api::Operation& operation);
ssize_t Post(Context& context, const api::Operation& operation,
             const Work& work);

}  // namespace fisim::engine

#endif  // SIM_FABRIC_ENGINE_POST_H_
