#include "sim/api/guard.h"

#include <pthread.h>
#include <ucontext.h>

#include <array>
#include <atomic>
#include <csetjmp>
#include <csignal>
#include <span>
#include <utility>

namespace fisim::api {

// As Guard lists it: each place is given as its distance from the field.
struct GuardedInstruction {
  int32_t start;
  int32_t end;
};

extern "C" {
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
[[gnu::visibility("hidden")]] extern GuardedInstruction __start_fisim_guards[];
[[gnu::visibility("hidden")]] extern GuardedInstruction __stop_fisim_guards[];
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
}

namespace {

constexpr std::array kSignals = {SIGSEGV, SIGBUS};

// A handler that the program installs over ours may pass faults on to ours. So
// each time that we get in front again, it is with another function, which
// knows another predecessor. Otherwise a fault would go round in a circle.
constexpr size_t kHandlers = 8;

struct Chain {
  size_t length = 0;
  std::array<struct sigaction, kHandlers> behind{};
};
constinit std::array<Chain, kSignals.size()> chains;

constinit thread_local sigjmp_buf* way_out = nullptr;
// A thread's first look at `way_out` may call malloc, which is where the
// program may have crashed. This spares nearly every such crash that look.
constinit std::atomic<int> ways_out = 0;

// Whether the fault was that of a Guard, which is then told.
bool SkipInstruction([[maybe_unused]] ucontext_t& context) {
#ifdef __x86_64__
  const auto place = [](const int32_t& distance) {
    return reinterpret_cast<greg_t>(&distance) + distance;
  };
  greg_t* registers = context.uc_mcontext.gregs;
  for (const GuardedInstruction& instruction :
       std::span(__start_fisim_guards, __stop_fisim_guards)) {
    if (registers[REG_RIP] != place(instruction.start)) continue;
    registers[REG_RIP] = place(instruction.end);
    registers[REG_RAX] = 1;
    return true;
  }
#endif
  return false;
}

void PassOn(const struct sigaction& next, int number, siginfo_t* info,
            void* context) {
  const bool sent = info->si_code <= 0;
  if (next.sa_handler == SIG_IGN && sent) return;
  const bool handled = next.sa_handler != SIG_DFL && next.sa_handler != SIG_IGN;
  if (!handled || (next.sa_flags & SA_RESETHAND) != 0) signal(number, SIG_DFL);
  if (!handled) {
    // A fault happens again by itself.
    if (sent) raise(number);
  } else if ((next.sa_flags & SA_SIGINFO) != 0) {
    next.sa_sigaction(number, info, context);
  } else {
    next.sa_handler(number);
  }
}

template <size_t kIndex>
void Handle(int number, siginfo_t* info, void* context) {
  if (info->si_code > 0) {
    auto& interrupted = *static_cast<ucontext_t*>(context);
    if (SkipInstruction(interrupted)) return;
    if (ways_out.load(std::memory_order_relaxed) != 0 && way_out != nullptr) {
      pthread_sigmask(SIG_SETMASK, &interrupted.uc_sigmask, nullptr);
      siglongjmp(*way_out, 1);
    }
  }
  PassOn(chains[number == kSignals[0] ? 0 : 1].behind[kIndex], number, info,
         context);
}

constexpr auto kHandles = []<size_t... kIndex>(std::index_sequence<kIndex...>) {
  return std::array{Handle<kIndex>...};
}
(std::make_index_sequence<kHandlers>());

void GetInFront(int number, Chain& chain) {
  struct sigaction now {};
  sigaction(number, nullptr, &now);
  size_t index = 0;
  while (index < chain.length && now.sa_sigaction != kHandles[index] &&
         now.sa_handler != chain.behind[index].sa_handler) {
    ++index;
  }
  if (index == kHandlers) return;
  if (now.sa_sigaction != kHandles[index]) {
    chain.behind[index] = now;
    if (index == chain.length) ++chain.length;
  } else if ((now.sa_flags & SA_SIGINFO) != 0) {
    // It lacks that flag if the program has put it back with signal().
    return;
  }
  // The handler behind gets the stack and the mask that it asked for.
  struct sigaction ours = chain.behind[index];
  ours.sa_sigaction = kHandles[index];
  ours.sa_flags =
      static_cast<int>((ours.sa_flags & ~SA_RESETHAND) | SA_SIGINFO);
  sigaction(number, &ours, nullptr);
}

}  // namespace

void ArmGuards() {
  static constinit std::atomic_flag busy;
  if (busy.test_and_set(std::memory_order_acquire)) return;
  for (size_t i = 0; i < kSignals.size(); ++i) {
    GetInFront(kSignals[i], chains[i]);
  }
  busy.clear(std::memory_order_release);
}

bool Guarded(absl::FunctionRef<void()> access) {
  sigjmp_buf here;
  sigjmp_buf*& slot = way_out;
  sigjmp_buf* const outer = std::exchange(slot, &here);
  ways_out.fetch_add(1, std::memory_order_relaxed);
  volatile bool done = false;
  if (sigsetjmp(here, /*savemask=*/0) == 0) {
    access();
    done = true;
  }
  ways_out.fetch_sub(1, std::memory_order_relaxed);
  slot = outer;
  return done;
}

bool TryMoveAnySize(void* to, const void* from, size_t bytes) {
  using Wide = Guard::Wide;
  // From here on, Guarded costs little beside the work.
  constexpr size_t kLong = 512;
  if (bytes == 0) return true;
  if (bytes < 2) return TryMoveEnds<uint8_t>(to, from, bytes);
  if (bytes < 4) return TryMoveEnds<uint16_t>(to, from, bytes);
  if (bytes < 8) return TryMoveEnds<uint32_t>(to, from, bytes);
  if (bytes < 16) return TryMoveEnds<uint64_t>(to, from, bytes);
  constexpr size_t kStep = 2 * sizeof(Wide);
  if (bytes <= kStep) return TryMoveEnds<Wide>(to, from, bytes);
  const uintptr_t gap =
      reinterpret_cast<uintptr_t>(to) - reinterpret_cast<uintptr_t>(from);
  if (bytes > kLong || gap < bytes || -gap < bytes) {
    return Guarded([=] { std::memmove(to, from, bytes); });
  }
  const auto step = [=](size_t offset) {
    return TryMoveEnds<Wide>(static_cast<char*>(to) + offset,
                             static_cast<const char*>(from) + offset, kStep);
  };
  for (size_t offset = 0; offset + kStep < bytes; offset += kStep) {
    if (!step(offset)) return false;
  }
  return step(bytes - kStep);
}

}  // namespace fisim::api
