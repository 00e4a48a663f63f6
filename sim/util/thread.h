#ifndef SIM_UTIL_THREAD_H_
#define SIM_UTIL_THREAD_H_

#include <pthread.h>

#include <csignal>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"

namespace fisim::util {

// A thread that takes no signals but its faults: the program's are for the
// program's threads.
template <typename Main>
std::thread StartDeafThread(Main main) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  // Its own faults would otherwise kill the process, whatever handles them.
  sigdelset(&all, SIGSEGV);
  sigdelset(&all, SIGBUS);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const absl::Cleanup restore = [&] {
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  };
  return std::thread(std::move(main));
}

}  // namespace fisim::util

#endif  // SIM_UTIL_THREAD_H_
