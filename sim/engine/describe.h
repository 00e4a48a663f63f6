// What a context is waiting for, for the hang report.
#ifndef SIM_ENGINE_DESCRIBE_H_
#define SIM_ENGINE_DESCRIBE_H_

#include "sim/api/snapshot.h"
#include "sim/engine/context.h"

namespace fisim::engine {

// All but `progressed_by`.
api::EndpointState Describe(Context& context);

}  // namespace fisim::engine

#endif  // SIM_ENGINE_DESCRIBE_H_
