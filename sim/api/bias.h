// A thread's leave to take a Lock with plain stores: see sim/api/lock.h.
#ifndef SIM_API_BIAS_H_
#define SIM_API_BIAS_H_

#include <atomic>

namespace fisim::api {

inline const void* ThisThread() { return __builtin_thread_pointer(); }

struct Bias {
  explicit Bias(const void* its_thread) : thread(its_thread) {}

  const void* holder() const { return thread.load(std::memory_order_relaxed); }
  // For threads that run one at a time, and hand over outside the lock.
  void Inherit() { thread.store(ThisThread(), std::memory_order_relaxed); }

  std::atomic<const void*> thread;
  std::atomic<bool> inside = false;  // The lock is held through this.
};

}  // namespace fisim::api

#endif  // SIM_API_BIAS_H_
