#include "sim/tool/launch/family.h"

#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/time/clock.h"
#include "sim/util/subprocess.h"

namespace fisim::launch {
namespace {

// For a launcher to tidy up.
constexpr absl::Duration kGrace = absl::Seconds(1);

// Adopts orphans, and blocks the signals that it returns.
sigset_t BecomeGuardian(sigset_t& usual_mask) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  signal(SIGCHLD, SIG_DFL);
  sigset_t held;
  sigemptyset(&held);
  sigaddset(&held, SIGCHLD);
  sigaddset(&held, SIGTERM);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT}) {
    // As under nohup.
    struct sigaction action = {};
    sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&held, number);
  }
  sigprocmask(SIG_BLOCK, &held, &usual_mask);
  return held;
}

// Until it is reaped, a child's id cannot pass to another process.
std::vector<pid_t> Children() {
  std::vector<pid_t> children;
  std::error_code error;
  for (const auto& entry :
       std::filesystem::directory_iterator("/proc", error)) {
    pid_t pid = 0;
    siginfo_t info;
    if (absl::SimpleAtoi(entry.path().filename().string(), &pid) &&
        waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0) {
      children.push_back(pid);
    }
  }
  return children;
}

}  // namespace

Family::Family() {
  held_ = BecomeGuardian(usual_mask_);
  // The signals stay held after a family has ended.
  static const sigset_t before_the_first = usual_mask_;
  usual_mask_ = before_the_first;
}

absl::Status Family::Start(std::span<const std::string> command) {
  const absl::StatusOr<pid_t> pid = Spawn(command, {});
  program_ = pid.value_or(0);
  return pid.status();
}

absl::StatusOr<pid_t> Family::StartMember(std::span<const std::string> command,
                                          std::span<const Handover> handovers) {
  absl::StatusOr<pid_t> pid = Spawn(command, handovers);
  if (pid.ok()) members_.insert(*pid);
  return pid;
}

std::map<pid_t, int> Family::TakeEndedMembers() {
  Reap();
  return std::exchange(ended_members_, {});
}

bool Family::CheckInterrupted() {
  AwaitSignal(absl::InfinitePast());
  return interrupted_;
}

absl::StatusOr<pid_t> Family::Spawn(std::span<const std::string> command,
                                    std::span<const Handover> handovers) {
  std::vector<char*> arguments;
  for (const std::string& word : command) {
    arguments.push_back(const_cast<char*>(word.c_str()));
  }
  arguments.push_back(nullptr);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  posix_spawnattr_setsigmask(&attributes, &usual_mask_);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const auto& [descriptor, number] : handovers)
    posix_spawn_file_actions_adddup2(&actions, descriptor, number);
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, arguments[0], &actions, &attributes,
                                 arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error == 0) return pid;
  return absl::ErrnoToStatus(error, "cannot run " + command[0]);
}

bool Family::Reap() {
  while (true) {
    int status = 0;
    const pid_t pid = waitpid(-1, &status, WNOHANG);
    if (pid <= 0) return pid == 0;
    if (pid == program_ && !wait_status_) wait_status_ = status;
    if (members_.erase(pid) != 0) ended_members_[pid] = status;
    if (WIFSIGNALED(status)) fatal_signals_[pid] = WTERMSIG(status);
  }
}

void Family::AwaitSignal(absl::Time deadline) {
  const timespec limit = absl::ToTimespec(
      std::clamp(deadline - absl::Now(), absl::ZeroDuration(), absl::Hours(1)));
  const int number = sigtimedwait(&held_, nullptr, &limit);
  interrupted_ |= number > 0 && number != SIGCHLD;
}

void Family::Await(absl::Duration timeout) {
  const absl::Time deadline = absl::Now() + timeout;
  while (Reap() && !wait_status_ && !interrupted_ && absl::Now() < deadline) {
    AwaitSignal(deadline);
  }
}

bool Family::AwaitRest(absl::Duration timeout) {
  const absl::Time deadline = absl::Now() + timeout;
  while (Reap() && !interrupted_ && absl::Now() < deadline)
    AwaitSignal(deadline);
  return Reap();
}

int Family::End() {
  const absl::Time deadline = absl::Now() + kGrace;
  if (program_ != 0 && Reap() && !wait_status_) {
    kill(program_, SIGTERM);
    while (Reap() && !wait_status_ && absl::Now() < deadline)
      AwaitSignal(deadline);
  }
  int killed = 0;
  // Each round makes the next generation into children.
  for (int before = -1; killed > before && Reap();) {
    before = killed;
    std::vector<pid_t> children = Children();
    std::erase_if(children, [](pid_t pid) { return kill(pid, SIGKILL) != 0; });
    for (const pid_t pid : children) waitpid(pid, nullptr, 0);
    killed += static_cast<int>(children.size());
  }
  program_ = 0;
  return killed;
}

int RunAndOutliveAll(absl::FunctionRef<int()> main) {
  sigset_t usual_mask;
  const sigset_t held = BecomeGuardian(usual_mask);
  const auto run = [&] {
    sigprocmask(SIG_SETMASK, &usual_mask, nullptr);
    return main();
  };
  pid_t child = util::Fork(SIGKILL, [&] { exit(run()); });
  if (child < 0) return run();

  int child_status = 0;
  int stop_signal = 0;
  int status = 0;
  for (pid_t pid = 0; pid >= 0; pid = waitpid(-1, &status, WNOHANG)) {
    if (pid == 0) {
      if (const int number = sigwaitinfo(&held, nullptr);
          number > 0 && number != SIGCHLD) {
        stop_signal = number;
        if (child != 0) kill(child, SIGKILL);
      }
    } else if (pid == child) {
      child_status = status;
      child = 0;
    }
  }
  if (stop_signal == 0 && WIFEXITED(child_status)) {
    return WEXITSTATUS(child_status);
  }
  if (stop_signal == 0) stop_signal = WTERMSIG(child_status);
  sigprocmask(SIG_SETMASK, &usual_mask, nullptr);
  raise(stop_signal);
  return 128 + stop_signal;
}

}  // namespace fisim::launch
