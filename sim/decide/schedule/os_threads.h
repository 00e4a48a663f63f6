// Runs ranks as ordinary threads, all at once and in real time.
#ifndef SIM_DECIDE_SCHEDULE_OS_THREADS_H_
#define SIM_DECIDE_SCHEDULE_OS_THREADS_H_

#include <functional>
#include <memory>

#include "absl/time/time.h"
#include "sim/decide/schedule/runner.h"

namespace fisim::schedule {

// The ranks hang when Wake has not been called for `hang_after`. A thread that
// does not leave when the run ends is stopped where it is, and never freed.
std::unique_ptr<Runner> NewOsThreads(absl::Duration hang_after);

// For the interposers: a thread that one of these runners looks after.
class RankThread {
 public:
  // Null on any other thread.
  static RankThread* Current();

  virtual ~RankThread() = default;

  // What a new thread of the same rank is to run. A provider's own threads
  // speak for the rank, but are left for the provider to end.
  virtual std::function<void*()> Child(std::function<void*()> main,
                                       bool of_provider) = 0;

  // Whether the run is over, and the thread must be abandoned.
  virtual bool Overstays() const = 0;
  [[noreturn]] virtual void Abandon() = 0;
};

}  // namespace fisim::schedule

#endif  // SIM_DECIDE_SCHEDULE_OS_THREADS_H_
