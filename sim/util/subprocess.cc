#include "sim/util/subprocess.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "absl/memory/memory.h"
#include "absl/status/status.h"
#include "absl/time/clock.h"
#include "sim/util/awake_clock.h"

namespace fisim::util {

pid_t Fork(int death_signal, absl::FunctionRef<void()> body) {
  fflush(nullptr);  // Or the child would print it again.
  const pid_t parent = getpid();
  if (const pid_t child = fork(); child != 0) return child;
  prctl(PR_SET_PDEATHSIG, death_signal);
  if (getppid() != parent) _exit(EXIT_FAILURE);
  // An exception must not unwind into the copy of the parent's code.
  [&]() noexcept { body(); }();
  fflush(nullptr);
  _exit(EXIT_SUCCESS);
}

absl::StatusOr<std::unique_ptr<Subprocess>> Subprocess::Start(
    absl::FunctionRef<void(int socket)> body, int death_signal) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    return absl::ErrnoToStatus(errno, "cannot start a process");
  }
  const pid_t pid = Fork(death_signal, [&] {
    close(ends[0]);
    body(ends[1]);
  });
  const int error = errno;
  close(ends[1]);
  auto child = absl::WrapUnique(new Subprocess(pid, ends[0]));
  if (pid < 0) return absl::ErrnoToStatus(error, "cannot fork");
  return child;
}

Subprocess::~Subprocess() { close(socket_); }

void Subprocess::AwaitAny(std::span<const Subprocess* const> children,
                          absl::Duration timeout) {
  // A socket hangs up when its child ends. Another process may have inherited
  // it, so no wait is long.
  std::vector<pollfd> sockets;
  for (const Subprocess* child : children) {
    sockets.push_back({.fd = child->socket_});
  }
  const timespec limit = absl::ToTimespec(
      std::clamp(timeout, absl::ZeroDuration(), AwakeClock::kPeriod));
  if (ppoll(sockets.data(), sockets.size(), &limit, nullptr) > 0) {
    // A process closes its files a moment before it can be reaped.
    absl::SleepFor(absl::Microseconds(20));
  }
}

void Subprocess::Signal(int number) const {
  if (!wait_status_) kill(pid_, number);
}

bool Subprocess::Await(absl::Duration timeout) {
  const int flags = timeout == absl::InfiniteDuration() ? 0 : WNOHANG;
  AwakeClock clock;
  while (!wait_status_) {
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(pid_, &status, flags)) != 0) {
      wait_status_ = status;
    } else if (const absl::Duration now = clock.Now(); now < timeout) {
      const Subprocess* const self = this;
      AwaitAny({&self, 1}, timeout - now);
    } else {
      return false;
    }
  }
  return true;
}

}  // namespace fisim::util
