#ifndef SIM_UTIL_THREAD_H_
#define SIM_UTIL_THREAD_H_

#include <pthread.h>

#include <csignal>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"

namespace fisim::util {

// A thread that is started while the result lives takes no signals but its
// faults: the program's are for the program's threads.
[[nodiscard]] inline auto DeafenNewThreads() {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  // Its own faults would otherwise kill the process, whatever handles them.
  sigdelset(&all, SIGSEGV);
  sigdelset(&all, SIGBUS);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  return absl::Cleanup(
      [before] { pthread_sigmask(SIG_SETMASK, &before, nullptr); });
}

template <typename Main>
std::thread StartDeafThread(Main main) {
  const auto deaf = DeafenNewThreads();
  return std::thread(std::move(main));
}

}  // namespace fisim::util

#endif  // SIM_UTIL_THREAD_H_
