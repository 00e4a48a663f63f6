// Running part of this program in a forked process.
#ifndef SIM_UTIL_SUBPROCESS_H_
#define SIM_UTIL_SUBPROCESS_H_

#include <sys/types.h>

#include <csignal>
#include <memory>
#include <optional>
#include <span>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace fisim::util {

// Returns, in the parent alone, the child's id or -1 with errno set. The child
// is sent `death_signal` when the calling thread ends. If `body` returns, the
// child flushes its streams and ends with code 0, and runs no exit handler.
pid_t Fork(int death_signal, absl::FunctionRef<void()> body);

// A child from Fork, and a socket that leads to it.
class Subprocess {
 public:
  // `body` is given the child's end of the socket.
  static absl::StatusOr<std::unique_ptr<Subprocess>> Start(
      absl::FunctionRef<void(int socket)> body, int death_signal = SIGKILL);

  // Returns once one of them may have ended, or after the timeout.
  static void AwaitAny(std::span<const Subprocess* const> children,
                       absl::Duration timeout);

  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  // It leaves the child as it is: how to stop one is its owner's affair.
  ~Subprocess();

  int socket() const { return socket_; }

  // Does nothing once it is known to have ended.
  void Signal(int number) const;
  // Whether it has ended, or does within the timeout.
  bool Await(absl::Duration timeout);
  // Once it is known to have ended. It is 0 if SIGCHLD is ignored.
  std::optional<int> wait_status() const { return wait_status_; }

 private:
  Subprocess(pid_t pid, int socket) : pid_(pid), socket_(socket) {}

  const pid_t pid_;
  const int socket_;
  std::optional<int> wait_status_;
};

}  // namespace fisim::util

#endif  // SIM_UTIL_SUBPROCESS_H_
