// ContextKind::kFiber.
#ifndef SIM_DECIDE_SCHEDULE_FIBER_H_
#define SIM_DECIDE_SCHEDULE_FIBER_H_

#include <memory>

#include "sim/decide/schedule/context.h"

namespace fisim::schedule {

// Whether a program may change its thread pointer without a system call.
bool FibersAreSupported();

std::unique_ptr<Context> FiberOfThisThread();
std::unique_ptr<Context> NewFiber(Context::Main main, void* argument);

}  // namespace fisim::schedule

#endif  // SIM_DECIDE_SCHEDULE_FIBER_H_
