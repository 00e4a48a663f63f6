// Stopping a thread that calls nothing of ours, and noticing one.
#ifndef SIM_DECIDE_SCHEDULE_INTERRUPT_H_
#define SIM_DECIDE_SCHEDULE_INTERRUPT_H_

#include <sys/types.h>

#include <atomic>
#include <cstdint>

#include "absl/time/time.h"

namespace fisim::schedule {

// What the calling thread does when it is interrupted at a place where it holds
// no lock of libc or libfabric. `handler` runs as a signal handler, and need
// not return. Null turns interrupts off.
void OnInterrupt(void (*handler)());

// Watches one thread that fails to come back, and interrupts it.
class Stall {
 public:
  // It is interrupted once it has computed or slept for `limit`. Time that it
  // spends waiting for a processor or in a debugger does not count.
  Stall(pid_t thread, absl::Duration limit) : thread_(thread), limit_(limit) {}

  // Takes another look. Returns whether the limit has passed; from then on,
  // call this often, since the thread must be caught at a safe place.
  bool Check();

 private:
  pid_t thread_;
  absl::Duration limit_;
  absl::Duration last_look_ = absl::InfiniteDuration();
  absl::Duration last_cpu_ = absl::InfiniteDuration();
  absl::Duration stalled_;
  absl::Duration asleep_;
};

// A thread that interrupts the scheduler's running task if that stays away from
// every scheduling point for kLimit.
class Watchdog {
 public:
  static constexpr absl::Duration kLimit = absl::Seconds(2);

  // Starts the thread if this process has none yet.
  static Watchdog& Get();

  void Beat() {
    beats_.store(beats_.load(std::memory_order_relaxed) + 1,
                 std::memory_order_relaxed);
  }
  // `thread` is 0 between runs.
  void Watch(pid_t thread) {
    thread_.store(thread, std::memory_order_relaxed);
    Beat();
  }

 private:
  [[noreturn]] void Run();

  std::atomic<uint64_t> beats_ = 0;
  std::atomic<pid_t> thread_ = 0;
};

}  // namespace fisim::schedule

#endif  // SIM_DECIDE_SCHEDULE_INTERRUPT_H_
