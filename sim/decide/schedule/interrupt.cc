#include "sim/decide/schedule/interrupt.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <optional>

#include "sim/decide/schedule/native.h"

namespace fisim::schedule {
namespace {

constexpr absl::Duration kTick = absl::Milliseconds(100);
// A thread that has slept this long is in a system call that holds no lock of
// libc's, and can be stopped there.
constexpr absl::Duration kSoundAsleep = absl::Milliseconds(500);
constexpr absl::Duration kGiveUpAfter = absl::Minutes(1);

using Handler = void (*)();
constinit thread_local Handler interrupt_handler = nullptr;
constinit std::atomic<Watchdog*> watchdog = nullptr;

// Real-time signals queue up, whereas two of these merge into one.
constexpr int kSignal = SIGSTKFLT;

const void* ProgramCounter(const ucontext_t& context) {
#if defined(__x86_64__)
  const auto address = context.uc_mcontext.gregs[REG_RIP];
#elif defined(__aarch64__)
  const auto address = context.uc_mcontext.pc;
#elif defined(__powerpc64__)
  const auto address = context.uc_mcontext.regs->nip;
#endif
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a register holds an integer.
  return reinterpret_cast<const void*>(address);
}

void HandleSignal(int, siginfo_t* info, void* context) {
  if (interrupt_handler == nullptr || NativeMutex::AnyHeld()) return;
  const bool asleep = info->si_value.sival_int != 0;
  const void* code = ProgramCounter(*static_cast<ucontext_t*>(context));
  if (asleep || OwnerOf(code) == Owner::kApplication) interrupt_handler();
}

void Interrupt(pid_t thread, bool asleep) {
  struct sigaction action = {};
  action.sa_sigaction = HandleSignal;
  // A fiber that never returns from the handler must not leave it blocked.
  action.sa_flags = SA_SIGINFO | SA_RESTART | SA_NODEFER;
  sigaction(kSignal, &action, nullptr);

  siginfo_t info = {};
  info.si_code = SI_QUEUE;
  info.si_value.sival_int = asleep ? 1 : 0;
  FISIM_NATIVE(syscall)
  (SYS_rt_tgsigqueueinfo, getpid(), thread, kSignal, &info);
}

struct ThreadState {
  bool asleep = false;
  absl::Duration cpu;
};

// Allocates nothing, since the thread in question may hold the allocator.
std::optional<ThreadState> ReadState(pid_t thread) {
  char text[512];
  std::snprintf(text, sizeof text, "/proc/self/task/%d/stat", thread);
  const int file = open(text, O_RDONLY | O_CLOEXEC);
  if (file < 0) return std::nullopt;
  const ssize_t size = read(file, text, sizeof text - 1);
  close(file);
  text[std::max<ssize_t>(size, 0)] = '\0';
  const char* fields = std::strrchr(text, ')');
  char state = 0;
  int64_t user = 0;
  int64_t system = 0;
  if (fields == nullptr ||
      std::sscanf(fields,
                  ") %c %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %" SCNd64
                  " %" SCNd64,
                  &state, &user, &system) != 3) {
    return std::nullopt;
  }
  return ThreadState{state == 'S',
                     absl::Seconds(user + system) / sysconf(_SC_CLK_TCK)};
}

}  // namespace

void OnInterrupt(void (*handler)()) { interrupt_handler = handler; }

bool Stall::Check() {
  const absl::Duration now = NativeNow();
  const absl::Duration waited =
      std::clamp(now - last_look_, absl::ZeroDuration(), kTick);
  last_look_ = now;
  // With no /proc, a thread counts as computing all the while.
  const ThreadState state =
      ReadState(thread_).value_or(ThreadState{.cpu = now});
  const absl::Duration computed =
      std::max(state.cpu - last_cpu_, absl::ZeroDuration());
  last_cpu_ = state.cpu;

  stalled_ += state.asleep ? waited : computed;
  if (state.asleep) asleep_ += waited;
  if (stalled_ < limit_) return false;
  if (stalled_ > limit_ + kGiveUpAfter) {
    std::fputs(
        "fi_sim: error[hang]: a rank is stuck inside libc or libfabric, where "
        "it cannot be stopped\n",
        stderr);
    std::abort();
  }
  // Our own signal would wake a sleeper, and hide that it is one.
  if (!state.asleep || asleep_ >= kSoundAsleep)
    Interrupt(thread_, state.asleep);
  return true;
}

Watchdog& Watchdog::Get() {
  if (watchdog.load() == nullptr) {
    [[maybe_unused]] static const int registered =
        pthread_atfork(nullptr, nullptr, [] { watchdog = nullptr; });
    watchdog = new Watchdog;
    StartNativeThread(
        [](void* self) -> void* { static_cast<Watchdog*>(self)->Run(); },
        watchdog.load());
  }
  return *watchdog.load();
}

void Watchdog::Run() {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, nullptr);
  std::optional<Stall> stall;
  for (uint64_t seen = 0;;) {
    const uint64_t beats = beats_.load(std::memory_order_relaxed);
    const pid_t thread = thread_.load(std::memory_order_relaxed);
    if (beats != seen || thread == 0) {
      stall.reset();
    } else if (!stall.has_value()) {
      stall.emplace(thread, kLimit);
    }
    seen = beats;
    const bool overdue = stall.has_value() && stall->Check();
    NativeSleep(overdue ? absl::Milliseconds(1) : kTick);
  }
}

}  // namespace fisim::schedule
