#include "sim/search/child.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "sim/search/json.h"

namespace fisim::search {

ScratchFile::ScratchFile() : descriptor_(memfd_create("fi_sim", MFD_CLOEXEC)) {
  fcntl(descriptor_, F_SETFL, O_APPEND);
}

ScratchFile::~ScratchFile() { close(descriptor_); }

void ScratchFile::Append(absl::string_view text) const {
  while (!text.empty()) {
    const ssize_t written =
        TEMP_FAILURE_RETRY(write(descriptor_, text.data(), text.size()));
    if (written <= 0) return;
    text.remove_prefix(written);
  }
}

void ScratchFile::Clear() const {
  fflush(nullptr);
  if (lseek(descriptor_, 0, SEEK_END) > 0) {
    std::ignore = ftruncate(descriptor_, 0);
  }
}

std::string ScratchFile::Read(size_t most) const {
  const size_t size = std::max<off_t>(lseek(descriptor_, 0, SEEK_END), 0);
  std::string text(std::min(size, most), '\0');
  const ssize_t got = pread(descriptor_, text.data(), text.size(),
                            static_cast<off_t>(size - text.size()));
  text.resize(std::max<ssize_t>(got, 0));
  return text;
}

std::string ScratchFile::AsOutput() const {
  constexpr size_t kMost = 32768;
  const std::string text = Read(kMost);
  if (text.empty()) return "";
  return absl::StrCat(text.size() == kMost ? "[earlier output left out]\n" : "",
                      text, text.back() == '\n' ? "" : "\n");
}

std::string DescribeExit(int wait_status) {
  if (!WIFSIGNALED(wait_status)) {
    return absl::StrCat("exited with code ", WEXITSTATUS(wait_status));
  }
  const char* name = sigabbrev_np(WTERMSIG(wait_status));
  return name != nullptr
             ? absl::StrCat("was killed by SIG", name)
             : absl::StrCat("was killed by signal ", WTERMSIG(wait_status));
}

Result Unusable(absl::string_view why) {
  return {.ending = Ending::kUnusable,
          .cause = std::string(why),
          .report = absl::StrCat("fi_sim: ", why, "\n")};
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
  constexpr absl::Duration kLongest = absl::Milliseconds(100);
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
  const absl::Time deadline = absl::Now() + timeout;
  while (!wait_status_) {
    // If SIGCHLD is ignored there is no status, and the result must tell.
    if (int status = 0; waitpid(pid_, &status, WNOHANG) != 0) {
      wait_status_ = status;
    } else if (const absl::Time now = absl::Now(); now < deadline) {
      Child* const self = this;
      AwaitAny({&self, 1}, deadline - now);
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
                                 absl::FormatDuration(timeout), "\n")};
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
