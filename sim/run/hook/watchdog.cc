#include "sim/run/hook/watchdog.h"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <ctime>
#include <filesystem>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "sim/util/output.h"
#include "sim/util/thread.h"
#include "sim/watch/check/json.h"

namespace fisim::hook {
namespace {

constexpr util::FileKind kStatusKind{"a status file", R"({"events":[)"};

constexpr char kDefaultDirectory[] = "fi_sim_status";
constexpr absl::Duration kDefaultStall = absl::Seconds(60);

// A signal handler may post to a semaphore, and do little else.
sem_t wakeup;

void Wake(int /*signal*/) {
  const int saved = errno;
  sem_post(&wakeup);
  errno = saved;
}

// False if the time has passed.
bool AwaitWakeup(absl::Duration span) {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  const timespec deadline =
      absl::ToTimespec(absl::DurationFromTimespec(now) + span);
  return sem_clockwait(&wakeup, CLOCK_MONOTONIC, &deadline) == 0;
}

// 0 if it names none.
int SignalNamed(absl::string_view name) {
  if (int number = 0; absl::SimpleAtoi(name, &number)) return number;
  if (absl::StartsWithIgnoreCase(name, "SIG")) name.remove_prefix(3);
  for (int number = 1; number < NSIG; ++number) {
    const char* known = sigabbrev_np(number);
    if (known != nullptr && absl::EqualsIgnoreCase(name, known)) return number;
  }
  return 0;
}

}  // namespace

Watchdog::Watchdog(Relay& relay, absl::string_view process,
                   const Settings& settings)
    : relay_(relay),
      process_(process),
      // The program may change its directory later.
      directory_(std::filesystem::absolute(settings.status_dir.empty()
                                               ? kDefaultDirectory
                                               : settings.status_dir)),
      path_(absl::StrCat(directory_, "/",
                         absl::StrReplaceAll(process, {{"/", "_"}}), ".json")),
      stall_(settings.stall.value_or(kDefaultStall)) {}

absl::StatusOr<std::unique_ptr<Watchdog>> Watchdog::Start(
    Relay& relay, absl::string_view process, const Settings& settings) {
  std::unique_ptr<Watchdog> watchdog(new Watchdog(relay, process, settings));
  sem_init(&wakeup, 0, 0);
  const bool chosen = !settings.status_signal.empty();
  const int number = chosen ? SignalNamed(settings.status_signal) : SIGUSR2;
  struct sigaction action {};
  action.sa_handler = Wake;
  action.sa_flags = SA_RESTART;
  const bool valid = sigaction(number, nullptr, &watchdog->previous_) == 0;
  // The default signal is left to a program that handles it.
  if (chosen || watchdog->previous_.sa_handler == SIG_DFL) {
    if (!valid || sigaction(number, &action, nullptr) != 0) {
      return absl::InvalidArgumentError(
          absl::StrCat("FI_SIM_STATUS_SIGNAL: \"", settings.status_signal,
                       "\" is no signal that a program can catch, as USR2 is"));
    }
    watchdog->signal_ = number;
  }
  // It is from an earlier run.
  watchdog->RemoveFile();

  watchdog->thread_ =
      util::StartDeafThread([self = watchdog.get()] { self->Run(); });
  return watchdog;
}

Watchdog::~Watchdog() {
  if (!thread_.joinable()) return;
  stopping_ = true;
  Wake(0);
  thread_.join();
  RetractStall();
}

void Watchdog::Run() {
  const absl::Duration tick =
      std::clamp(stall_ / 4, absl::Milliseconds(10), absl::Seconds(1));
  absl::Duration still;
  uint64_t last_moves = 0;
  while (true) {
    const bool woken = AwaitWakeup(tick);
    if (stopping_) return;
    if (woken) {
      OnSignal();
      continue;
    }
    const uint64_t moves = [this] {
      const util::Hold hold(relay_);
      return relay_.moves();
    }();
    if (std::exchange(last_moves, moves) != moves) {
      still = absl::ZeroDuration();
      RetractStall();
    } else if (still < stall_ && (still += tick) >= stall_) {
      Write(
          absl::StrCat("nothing has moved for ", absl::FormatDuration(stall_)));
      stall_written_ = true;
    }
  }
}

void Watchdog::OnSignal() {
  Write(absl::StrCat("got signal ", signal_));
  stall_written_ = false;
  if (signal_ == SIGUSR1 || signal_ == SIGUSR2) return;
  // Any other signal, as a batch system's SIGTERM, goes on to do what it does.
  sigaction(signal_, &previous_, nullptr);
  kill(getpid(), signal_);
}

void Watchdog::Write(absl::string_view occasion) {
  check::ProcessState state;
  {
    const util::Hold hold(relay_);
    state = check::CaptureState(relay_, relay_.checker());
  }
  std::error_code shows_in_the_write;
  std::filesystem::create_directories(directory_, shows_in_the_write);
  const absl::Status status =
      util::WriteFile(path_, check::StateToJson(state), kStatusKind);
  absl::FPrintF(stderr, "fi_sim: %s: %s; %s\n", process_, occasion,
                status.ok()
                    ? "see what is pending with: fi_sim status " + directory_
                    : std::string(status.message()));
}

void Watchdog::RemoveFile() const {
  if (util::IsKind(path_, kStatusKind)) std::remove(path_.c_str());
}

void Watchdog::RetractStall() {
  if (std::exchange(stall_written_, false)) RemoveFile();
}

}  // namespace fisim::hook
