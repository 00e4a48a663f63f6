// Writes a process's state to a file for `fi_sim status DIR`: when nothing has
// moved for a while, and on a signal.
#ifndef SIM_RUN_HOOK_WATCHDOG_H_
#define SIM_RUN_HOOK_WATCHDOG_H_

#include <atomic>
#include <csignal>
#include <memory>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "fisim/settings.h"
#include "sim/watch/hook/relay.h"

namespace fisim::hook {

// One lives at a time. It is started and destroyed without the relay's lock.
class Watchdog {
 public:
  static absl::StatusOr<std::unique_ptr<Watchdog>> Start(
      Relay& relay, absl::string_view process, const Settings& settings);
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog();

 private:
  Watchdog(Relay& relay, absl::string_view process, const Settings& settings);

  void Run();
  void OnSignal();
  void Write(absl::string_view occasion);
  // Leaves a file that is not fisim's.
  void RemoveFile() const;
  // A stall that has ended must not be taken for a hang.
  void RetractStall();

  Relay& relay_;
  const std::string process_;
  const std::string directory_;
  const std::string path_;
  const absl::Duration stall_;
  int signal_ = 0;
  struct sigaction previous_ {};
  bool stall_written_ = false;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace fisim::hook

#endif  // SIM_RUN_HOOK_WATCHDOG_H_
