// Exclusion between the threads of ranks, across no scheduling point. Tasks run
// one at a time, and so get it for nothing.
#ifndef SIM_DECIDE_SCHEDULE_RANK_MUTEX_H_
#define SIM_DECIDE_SCHEDULE_RANK_MUTEX_H_

#include <atomic>

#include "absl/base/thread_annotations.h"
#include "sim/decide/schedule/native.h"
#include "sim/decide/schedule/task.h"

namespace fisim::schedule {

class ABSL_LOCKABLE RankMutex {
 public:
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    if (this_task == nullptr) mutex_.lock();
  }
  void unlock() ABSL_UNLOCK_FUNCTION() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    if (this_task == nullptr) mutex_.unlock();
  }
  // For where Clang cannot see that it is held, as in a lambda.
  void AssertHeld() const ABSL_ASSERT_EXCLUSIVE_LOCK() {}

 private:
  NativeMutex mutex_;
};

inline void AddAmongRanks(std::atomic<int>& count, int amount) {
  if (this_task == nullptr) {
    count += amount;
  } else {
    count.store(count.load(std::memory_order_relaxed) + amount,
                std::memory_order_relaxed);
  }
}

}  // namespace fisim::schedule

#endif  // SIM_DECIDE_SCHEDULE_RANK_MUTEX_H_
