// Barriers of threads, made anew from futexes that the scheduler sees. The C
// library's own make their system calls directly.
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdint>
#include <new>

#include "sim/decide/ranks/scheduler_stub.h"
#include "sim/decide/schedule/interpose.h"

namespace fisim::schedule {
namespace {

struct Barrier {
  static Barrier& Of(pthread_barrier_t* barrier) {
    return *std::launder(reinterpret_cast<Barrier*>(barrier));
  }

  const uint64_t size;
  std::atomic<uint64_t> arrivals = 0;
  std::atomic<uint32_t> rounds_over = 0;
  std::atomic<uint32_t> inside = 0;
};
static_assert(sizeof(Barrier) <= sizeof(pthread_barrier_t));

}  // namespace

FISIM_INTERPOSER int pthread_barrier_init(pthread_barrier_t* barrier,
                                          const pthread_barrierattr_t*,
                                          unsigned size) noexcept {
  if (size == 0) return EINVAL;
  new (barrier) Barrier{size};
  return 0;
}

FISIM_INTERPOSER int pthread_barrier_wait(pthread_barrier_t* handle) noexcept {
  Barrier& barrier = Barrier::Of(handle);
  if (this_task != nullptr) CurrentScheduler()->BeforeLock();
  ++barrier.inside;
  const uint64_t place = barrier.arrivals++;
  const auto round = static_cast<uint32_t>(place / barrier.size);
  const bool last = (place + 1) % barrier.size == 0;
  if (last) {
    ++barrier.rounds_over;
    syscall(SYS_futex, &barrier.rounds_over, FUTEX_WAKE, INT_MAX, nullptr);
  }
  for (uint32_t over = barrier.rounds_over;
       static_cast<int32_t>(over - round) <= 0; over = barrier.rounds_over) {
    syscall(SYS_futex, &barrier.rounds_over, FUTEX_WAIT, over, nullptr);
  }
  --barrier.inside;
  return last ? PTHREAD_BARRIER_SERIAL_THREAD : 0;
}

FISIM_INTERPOSER int pthread_barrier_destroy(
    pthread_barrier_t* barrier) noexcept {
  while (Barrier::Of(barrier).inside != 0) sched_yield();
  return 0;
}

}  // namespace fisim::schedule
