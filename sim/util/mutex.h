// std::mutex and its guard, with the annotations that libstdc++ lacks, so that
// Clang checks each ABSL_GUARDED_BY. absl::Mutex has them too, but keeps lists
// of waiters that a child of fork would inherit.
#ifndef SIM_UTIL_MUTEX_H_
#define SIM_UTIL_MUTEX_H_

#include <mutex>

#include "absl/base/thread_annotations.h"

namespace fisim::util {

class ABSL_LOCKABLE Mutex {
 public:
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { mutex_.lock(); }
  bool try_lock() ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true) {
    return mutex_.try_lock();
  }
  void unlock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }

  // For where Clang cannot see that it is held, as in a lambda.
  void AssertHeld() const ABSL_ASSERT_EXCLUSIVE_LOCK() {}

 private:
  std::mutex mutex_;
};

// std::unique_lock, for any ABSL_LOCKABLE class.
template <typename Lockable>
class ABSL_SCOPED_LOCKABLE Hold {
 public:
  explicit Hold(Lockable& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex)
      : lock_(mutex) {}
  ~Hold() ABSL_UNLOCK_FUNCTION() {}

  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { lock_.lock(); }
  void unlock() ABSL_UNLOCK_FUNCTION() { lock_.unlock(); }

 private:
  std::unique_lock<Lockable> lock_;
};

}  // namespace fisim::util

#endif  // SIM_UTIL_MUTEX_H_
