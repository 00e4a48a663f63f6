// What a context is waiting for, for the hang report.
#ifndef SIM_FABRIC_ENGINE_DESCRIBE_H_
#define SIM_FABRIC_ENGINE_DESCRIBE_H_

#include "sim/api/snapshot.h"
#include "sim/fabric/engine/context.h"

namespace fisim::engine {

// All but `progressed_by`.
api::EndpointState Describe(Context& context);

}  // namespace fisim::engine

#endif  // SIM_FABRIC_ENGINE_DESCRIBE_H_
