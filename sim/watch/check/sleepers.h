// Which file descriptors the program's threads are asleep on.
#ifndef SIM_WATCH_CHECK_SLEEPERS_H_
#define SIM_WATCH_CHECK_SLEEPERS_H_

#include <span>

#include "sim/api/runtime.h"

namespace fisim::check {

// Whether a thread, or a task of `runtime`, is now blocked in poll, select or
// epoll_wait on one of these. It is slow, and says no where /proc cannot tell.
// `runtime` may be null.
bool SomebodySleepsOn(std::span<const int> descriptors, Runtime* runtime);

}  // namespace fisim::check

#endif  // SIM_WATCH_CHECK_SLEEPERS_H_
