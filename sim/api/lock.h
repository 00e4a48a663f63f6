// A mutex that is next to free for a thread that has it to itself.
//
// Most programs make all of their calls from one thread, though they have
// others. That thread is given the lock's bias, and then takes it with plain
// stores. Another thread takes the bias away with membarrier(2), which costs
// microseconds, and from then on it is an ordinary mutex, until one thread has
// again had it to itself for a while.
#ifndef SIM_API_LOCK_H_
#define SIM_API_LOCK_H_

#include <atomic>
#include <cstdint>
#include <forward_list>

#include "sim/api/bias.h"
#include "sim/util/mutex.h"

namespace fisim::api {

// For the body of a spin loop.
inline void Relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

class Lock {
 public:
  // It starts biased towards `shared`, or if that is null the calling thread.
  // `shared->inside` is set whenever its holder has the lock, by bias or not.
  explicit Lock(Bias* shared = nullptr);

  // Clang cannot follow a mutex that is held only at times.
  void lock() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    if (!TakeByBias()) TakeMutex();
  }
  // Also fails, rather than deadlocks, if this thread holds it.
  bool try_lock() ABSL_NO_THREAD_SAFETY_ANALYSIS;
  void unlock() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    if (held_by_ != nullptr) [[likely]] {
      held_by_->inside.store(false, std::memory_order_release);
    } else {
      ReleaseMutex();
    }
  }

  // Takes it if this thread has its bias.
  bool TakeByBias() {
    Bias* bias = bias_.load(std::memory_order_acquire);
    if (bias->holder() != ThisThread()) return false;
    bias->inside.store(true, std::memory_order_relaxed);
    // The thread that takes the bias away supplies the processor's fence.
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (bias_.load(std::memory_order_relaxed) != bias) [[unlikely]] {
      bias->inside.store(false, std::memory_order_release);
      return false;
    }
    held_by_ = bias;
    return true;
  }

 private:
  void TakeMutex() ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex_);
  void NoteMutexTaken() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void ReleaseMutex() ABSL_UNLOCK_FUNCTION(mutex_);
  bool TryMutex() ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true, mutex_);
  // Returns the bias that it has ended, or `nobody_`.
  Bias* EndBias() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void CountTurn() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Bias nobody_{nullptr};
  Bias* const shared_;
  std::atomic<Bias*> bias_ = &nobody_;
  Bias* held_by_ = nullptr;  // Null while it is held through the mutex.
  util::Mutex mutex_;
  bool held_for_shared_ ABSL_GUARDED_BY(mutex_) = false;
  const void* last_taker_ ABSL_GUARDED_BY(mutex_) = nullptr;
  uint32_t turns_ ABSL_GUARDED_BY(mutex_) =
      0;  // That `last_taker_` has had in a row.
  // Each thread has its own, since one may write to it late.
  std::forward_list<Bias> biases_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace fisim::api

#endif  // SIM_API_LOCK_H_
