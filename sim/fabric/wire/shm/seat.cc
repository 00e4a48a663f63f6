#include "sim/fabric/wire/shm/seat.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>
#include <climits>
#include <ctime>

namespace fisim::wire {

void Seat::TakeFlags(absl::FunctionRef<void(uint32_t)> visit) {
  for (uint64_t words = flagged_words_.exchange(0); words != 0;
       words &= words - 1) {
    const uint32_t word = std::countr_zero(words);
    for (uint64_t bits = flags_[word].exchange(0); bits != 0;
         bits &= bits - 1) {
      visit(word * kWordBits + std::countr_zero(bits));
    }
  }
}

void Seat::Ring() {
  // A sleep that begins later sees the new bell, or the caller's record.
  bell_.fetch_add(1);
  uint32_t sleep = sleep_.load();
  if (sleep % 2 == 0) return;
  // That sleep may have read the bell after the step above, so step it again:
  // only then is it sure to end.
  bell_.fetch_add(1);
  syscall(SYS_futex, &bell_, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
  // Last, so that the next sender does the waking if this one is killed.
  sleep_.compare_exchange_strong(sleep, sleep + 1);
}

void Seat::Sleep(uint32_t bell, absl::Duration timeout,
                 absl::FunctionRef<bool()> ready) {
  if (timeout <= absl::ZeroDuration()) return;
  uint32_t sleep = sleep_.load();
  while (!sleep_.compare_exchange_weak(sleep, (sleep + 1) | 1)) {
  }
  if (ready()) return;
  const timespec span = absl::ToTimespec(timeout);
  syscall(SYS_futex, &bell_, FUTEX_WAIT, bell,
          timeout == absl::InfiniteDuration() ? nullptr : &span, nullptr, 0);
}

}  // namespace fisim::wire
