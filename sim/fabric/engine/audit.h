// The invariants that tie a port's records to each other.
#ifndef SIM_FABRIC_ENGINE_AUDIT_H_
#define SIM_FABRIC_ENGINE_AUDIT_H_

#include <cstddef>

#include "sim/fabric/engine/port.h"

namespace fisim::engine {

// Checks them, between two things that the port does. Returns how many records
// it has looked at.
size_t Audit(Port& port);

}  // namespace fisim::engine

#endif  // SIM_FABRIC_ENGINE_AUDIT_H_
