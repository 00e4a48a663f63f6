#include "sim/search/child.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "sim/search/json.h"
#include "sim/util/awake_clock.h"

namespace fisim::search {

std::string DescribeSignal(int number) {
  const char* name = sigabbrev_np(number);
  return name != nullptr ? absl::StrCat("was killed by SIG", name)
                         : absl::StrCat("was killed by signal ", number);
}

std::string DescribeExit(int wait_status) {
  return WIFSIGNALED(wait_status)
             ? DescribeSignal(WTERMSIG(wait_status))
             : absl::StrCat("exited with code ", WEXITSTATUS(wait_status));
}

Result Unusable(absl::string_view why) {
  return {.ending = Ending::kUnusable,
          .cause = std::string(why),
          .report = absl::StrCat("fi_sim: ", why, "\n"),
          .began = false};
}

absl::StatusOr<std::unique_ptr<Child>> Child::Start(
    absl::FunctionRef<Result()> work, const Options& options) {
  std::unique_ptr<Child> child(new Child);
  int ends[2];
  if (child->result_.descriptor() < 0 || pipe2(ends, O_CLOEXEC) != 0) {
    return absl::ErrnoToStatus(errno, "cannot start a process");
  }
  child->lifeline_ = ends[0];
  child->stop_signal_ = options.stop_signal;
  fflush(nullptr);  // Or the child would print it again.
  const pid_t parent = getpid();
  child->pid_ = fork();
  if (child->pid_ == 0) {
    prctl(PR_SET_PDEATHSIG, options.stop_signal);
    if (getppid() != parent) _exit(1);
    if (options.output != nullptr) {
      dup2(options.output->descriptor(), STDOUT_FILENO);
      dup2(options.output->descriptor(), STDERR_FILENO);
    }
    // An exception must not unwind into the copy of the parent's code.
    [&]() noexcept { child->result_.Append(Encode(work())); }();
    fflush(nullptr);
    _exit(0);
  }
  const int error = errno;
  close(ends[1]);
  if (child->pid_ < 0) return absl::ErrnoToStatus(error, "cannot fork");
  return child;
}

Child::~Child() {
  if (pid_ > 0 && !wait_status_) {
    kill(pid_, stop_signal_);
    TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
  }
  if (lifeline_ >= 0) close(lifeline_);
}

void Child::AwaitAny(std::span<Child* const> children, absl::Duration timeout) {
  // Another process may have inherited a lifeline, so no wait is long.
  constexpr absl::Duration kLongest = util::AwakeClock::kPeriod;
  std::vector<pollfd> lifelines;
  for (const Child* child : children) {
    lifelines.push_back({.fd = child->lifeline_, .events = POLLIN});
  }
  const timespec limit =
      absl::ToTimespec(std::clamp(timeout, absl::ZeroDuration(), kLongest));
  if (ppoll(lifelines.data(), lifelines.size(), &limit, nullptr) > 0) {
    // A process closes its files a moment before it can be reaped.
    absl::SleepFor(absl::Microseconds(20));
  }
}

bool Child::Await(absl::Duration timeout) {
  util::AwakeClock clock;
  while (!wait_status_) {
    // If SIGCHLD is ignored there is no status, and the result must tell.
    if (int status = 0; waitpid(pid_, &status, WNOHANG) != 0) {
      wait_status_ = status;
    } else if (const absl::Duration now = clock.Now(); now < timeout) {
      Child* const self = this;
      AwaitAny({&self, 1}, timeout - now);
    } else {
      return false;
    }
  }
  return true;
}

Result Child::Collect() const {
  std::optional<Result> result = Decode(result_.Read());
  if (result && (wait_status_ == 0 || result->failed())) return *result;
  const std::string cause =
      absl::StrCat("the run ", DescribeExit(*wait_status_));
  return {.ending = Ending::kFailed,
          .cause = cause,
          .report = absl::StrCat("fi_sim: error[crash]: ", cause, "\n")};
}

Result TimedOut(absl::Duration timeout) {
  return {.ending = Ending::kHung,
          .cause = kTimedOut,
          .report = absl::StrCat("fi_sim: error[hang]: timed out after ",
                                 absl::FormatDuration(timeout), "\n"),
          .ended_after = timeout};
}

Result RunInChild(const Runner& run, Trial trial) {
  const ScratchFile output;
  const ScratchFile choices;
  trial.on_choice = [&](const choice::Choice& choice) {
    choices.Append(choice::FormatPin({&choice, 1}) + "\n");
  };
  auto child = Child::Start([&] { return run(trial); }, {.output = &output});
  if (!child.ok()) return Unusable(child.status().message());
  Result result = (*child)->Await(trial.timeout) ? (*child)->Collect()
                                                 : TimedOut(trial.timeout);
  child->reset();
  if (result.failed()) result.report.insert(0, output.AsOutput());
  if (auto heard = choice::ParsePin(choices.Read());
      heard.ok() && !heard->empty()) {
    result.choices = choice::WithoutRepeats(*std::move(heard));
  }
  return result;
}

}  // namespace fisim::search
