// A lock between the threads of ranks, for code that holds it across no
// scheduling point. Tasks run one at a time, and so need not take it.
#ifndef SIM_SCHEDULE_RANK_MUTEX_H_
#define SIM_SCHEDULE_RANK_MUTEX_H_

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

}  // namespace fisim::schedule

#endif  // SIM_SCHEDULE_RANK_MUTEX_H_
