// A program and all that it starts, none of which may outlive its run.
#ifndef SIM_LAUNCH_FAMILY_H_
#define SIM_LAUNCH_FAMILY_H_

#include <sys/types.h>

#include <csignal>
#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/time/time.h"

namespace fisim::launch {

// It takes over the calling process, which must have one thread and no other
// child: orphans become that process's children, so that not even a daemon gets
// away, and the signals that ask it to stop are held for Await.
class Family {
 public:
  Family();
  Family(const Family&) = delete;
  Family& operator=(const Family&) = delete;
  ~Family() { End(); }

  // Looks the program up in PATH.
  absl::Status Start(std::span<const std::string> command);

  // Waits until the program has ended, a signal has asked this process to stop,
  // or the timeout has passed.
  void Await(absl::Duration timeout);

  // The program's, once it has ended.
  std::optional<int> wait_status() const { return wait_status_; }
  bool interrupted() const { return interrupted_; }

  // Gives those that are left a moment to end by themselves, and kills the
  // rest. Returns how many it killed.
  int End();

 private:
  // Returns whether any child is left.
  bool Reap();
  void AwaitSignal(absl::Time deadline);

  sigset_t held_;
  sigset_t usual_mask_;
  pid_t program_ = 0;
  std::optional<int> wait_status_;
  bool interrupted_ = false;
};

// Runs `main` in a child, and returns its exit code once all of its descendants
// have ended too. A signal that asks this process to stop kills that child, and
// takes effect after the same wait.
int RunAndOutliveAll(absl::FunctionRef<int()> main);

// For the files that a family leaves: $TMPDIR if there is one, or else /tmp.
std::filesystem::path TemporaryDirectory();

}  // namespace fisim::launch

#endif  // SIM_LAUNCH_FAMILY_H_
