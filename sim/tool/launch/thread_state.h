// What the kernel says of a thread of a child process.
#ifndef SIM_TOOL_LAUNCH_THREAD_STATE_H_
#define SIM_TOOL_LAUNCH_THREAD_STATE_H_

#include <sys/types.h>

#include <cstdint>

#include "absl/time/time.h"

namespace fisim::launch {

struct ThreadState {
  enum : uint8_t {
    kRunning,
    kAsleep,
    kHeldUp,  // By a disk, a debugger or Ctrl-Z.
    kGone,
  } activity = kGone;
  absl::Duration user_time;
  absl::Duration system_time;
};

ThreadState StateOf(pid_t process, pid_t thread);

// Whether it sleeps in a read of standard input, or a write of standard output
// or error.
bool AwaitsStandardStream(pid_t process, pid_t thread);

// Whether the address lies in memory that other processes may have too.
bool IsSharedMemory(pid_t process, uint64_t address);

}  // namespace fisim::launch

#endif  // SIM_TOOL_LAUNCH_THREAD_STATE_H_
