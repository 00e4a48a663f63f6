// The fault controls of fisim/ext.h.
#ifndef SIM_RUN_FAULT_OPS_H_
#define SIM_RUN_FAULT_OPS_H_

#include "sim/api/object.h"

namespace fisim::run {

// Answers fi_open_ops on an object of the simulator.
int OpenFaultOps(api::Object& object, const char* name, void** ops);

}  // namespace fisim::run

#endif  // SIM_RUN_FAULT_OPS_H_
