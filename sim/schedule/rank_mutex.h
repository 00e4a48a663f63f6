// Exclusion between the threads of ranks, across no scheduling point. Tasks run
// one at a time, and so get it for nothing.
#ifndef SIM_SCHEDULE_RANK_MUTEX_H_
#define SIM_SCHEDULE_RANK_MUTEX_H_

#include <atomic>

#include "sim/schedule/native.h"
#include "sim/schedule/task.h"

namespace fisim::schedule {

class RankMutex {
 public:
  void lock() {
    if (this_task == nullptr) mutex_.lock();
  }
  void unlock() {
    if (this_task == nullptr) mutex_.unlock();
  }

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

#endif  // SIM_SCHEDULE_RANK_MUTEX_H_
