#include "sim/decide/ranks/spin.h"

#ifdef __x86_64__

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

#include "sim/decide/ranks/scheduler_stub.h"
#include "sim/decide/schedule/interpose.h"

namespace fisim::ranks {
namespace {

using schedule::Owner;
using schedule::OwnerOf;

constexpr greg_t kTrapFlag = 0x100;
constexpr greg_t kResumeFlag = 0x10000;
// It takes up to two rounds of a loop to find it, and two more to idle in it.
constexpr size_t kMostStepsToFind = 128;
constexpr size_t kMostSteps = 3 * kMostStepsToFind;

// Whether `add $0`, which serves as a fence. `code` is at the ModRM byte.
bool AddsNothing(const uint8_t* code) {
  const int mode = code[0] >> 6;
  const int base = code[0] & 7;
  if (mode == 0 && (base == 5 || (base == 4 && (code[1] & 7) == 5)))
    return false;
  return code[1 + (base == 4 ? 1 : 0) + (mode == 2 ? 4 : mode)] == 0;
}

// Whether the instruction can change memory in a way that no register shows, or
// must not be stepped through.
bool EndsSearch(const uint8_t* code) {
  constexpr std::string_view kPrefixes =
      "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3";
  while ((*code & 0xf0) == 0x40 ||
         kPrefixes.find(static_cast<char>(*code)) != std::string_view::npos) {
    ++code;
  }
  const auto in_memory = [code] { return code[1] >> 6 != 3; };
  const auto variant = [code] { return code[1] >> 3 & 7; };
  switch (code[0]) {
    case 0x0f:  // syscall, and the double shifts.
      return code[1] == 0x05 || (code[1] & 0xf6) == 0xa4;
    case 0x8f:  // pop to memory
    case 0x9c:  // pushf
    case 0xa4:  // movs
    case 0xa5:
    case 0xcc:  // int
    case 0xcd:
      return true;
    case 0x80:  // Arithmetic with a constant, but for or, and and cmp.
    case 0x81:
    case 0x83:
      return in_memory() && variant() != 1 && variant() != 4 &&
             variant() != 7 &&
             (code[0] != 0x83 || variant() != 0 || !AddsNothing(code + 1));
    case 0xc0:  // Shifts.
    case 0xc1:
    case 0xd0:
    case 0xd1:
    case 0xd2:
    case 0xd3:
      return in_memory();
    case 0xf6:  // not, neg
    case 0xf7:
      return in_memory() && (variant() == 2 || variant() == 3);
    case 0xfe:  // inc, dec, push
    case 0xff:
      return in_memory() && (variant() < 2 || variant() == 6);
    default:  // add, adc, sbb, sub and xor, to memory.
      constexpr std::array kChanging = {0x00, 0x10, 0x18, 0x28, 0x30};
      return std::ranges::count(kChanging, code[0] & 0xfe) != 0 && in_memory();
  }
}

const uint8_t* NextInstruction(const mcontext_t& state) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a register holds an integer.
  return reinterpret_cast<const uint8_t*>(state.gregs[REG_RIP]);
}

bool MayStep(const mcontext_t& state) {
  return OwnerOf(NextInstruction(state)) != Owner::kFabric &&
         !EndsSearch(NextInstruction(state));
}

// The instruction pointer comes first.
using Registers = std::array<greg_t, REG_RIP + 2>;

Registers RegistersOf(const mcontext_t& state) {
  Registers registers = {state.gregs[REG_RIP],
                         state.gregs[REG_EFL] & ~(kTrapFlag | kResumeFlag)};
  std::copy_n(state.gregs, REG_RIP, registers.begin() + 2);
  return registers;
}

uint64_t HashOf(const mcontext_t& state) {
  uint64_t hash = 0;
  const auto add = [&hash](const auto& words) {
    for (size_t at = 0; at < sizeof words; at += sizeof hash) {
      uint64_t word = 0;
      std::memcpy(&word, reinterpret_cast<const char*>(&words) + at,
                  sizeof word);
      hash = (hash ^ word) * 0x9e3779b97f4a7c15;
      hash ^= hash >> 29;
    }
  };
  add(RegistersOf(state));
  add(state.fpregs->_st);
  add(state.fpregs->_xmm);
  return hash;
}

class LoopFinder {
 public:
  enum Verdict : uint8_t { kUndecided, kSpins, kWorks };

  void Begin(size_t most_steps) {
    most_steps_ = std::min(most_steps, kMostSteps);
    steps_ = period_ = 0;
  }
  size_t period() const { return period_; }

  Verdict Take(const mcontext_t& state) {
    if (steps_ == most_steps_) return kWorks;
    const size_t step = steps_++;
    hashes_[step] = HashOf(state);
    if (period_ == 0 || hashes_[step] != hashes_[step - period_]) {
      period_ = repeats_ = 0;
      least_.reset();
      for (size_t back = 1; back <= step && period_ == 0; ++back) {
        if (hashes_[step - back] == hashes_[step]) period_ = back;
      }
      if (period_ == 0) return step < kMostStepsToFind ? kUndecided : kWorks;
    }
    ++repeats_;
    // In other code it may hold a lock of the C library.
    if (OwnerOf(NextInstruction(state)) != Owner::kApplication)
      return kUndecided;
    const Registers registers = RegistersOf(state);
    if (repeats_ > period_ && registers == least_) return kSpins;
    if (!least_ || registers < *least_) least_ = registers;
    return kUndecided;
  }

 private:
  std::array<uint64_t, kMostSteps> hashes_;
  size_t most_steps_;
  size_t steps_;
  size_t period_;
  size_t repeats_;  // The states in a row that were as one period before.
  std::optional<Registers> least_;
};

// Only the thread whose turn it is steps, and none begins after an escape.
LoopFinder finder;
struct sigaction program_trap_action;

void OnTrap(int, siginfo_t*, void* context);

void BeginSteps(mcontext_t& state, size_t most_steps) {
  if (schedule::CurrentScheduler()->block().loose || !MayStep(state)) return;
  struct sigaction action = {};
  action.sa_sigaction = OnTrap;
  action.sa_flags = SA_SIGINFO;
  sigaddset(&action.sa_mask, kTickSignal);
  sigaction(SIGTRAP, &action, &program_trap_action);
  finder.Begin(most_steps);
  state.gregs[REG_EFL] |= kTrapFlag;
}

void OnTrap(int, siginfo_t*, void* context) {
  mcontext_t& state = static_cast<ucontext_t*>(context)->uc_mcontext;
  const LoopFinder::Verdict verdict =
      MayStep(state) ? finder.Take(state) : LoopFinder::kWorks;
  if (verdict == LoopFinder::kUndecided) return;
  const int error = errno;
  state.gregs[REG_EFL] &= ~kTrapFlag;
  sigaction(SIGTRAP, &program_trap_action, nullptr);
  if (verdict == LoopFinder::kSpins) {
    const size_t period = finder.period();
    schedule::CurrentScheduler()->IdleInSpin();
    // It most likely spins on, and need not wait for a tick to see that.
    BeginSteps(state, 4 * period + 4);
  }
  errno = error;
}

void OnTick(int, siginfo_t*, void* argument) {
  auto& context = *static_cast<ucontext_t*>(argument);
  if (schedule::this_task == nullptr || schedule::NativeMutex::AnyHeld() ||
      schedule::CurrentScheduler()->InSimulator() ||
      sigismember(&context.uc_sigmask, SIGTRAP) != 0) {
    return;
  }
  // A handler of the program may have interrupted the steps.
  struct sigaction action = {};
  sigaction(SIGTRAP, nullptr, &action);
  if (action.sa_sigaction != OnTrap)
    BeginSteps(context.uc_mcontext, kMostSteps);
}

}  // namespace

void WatchForSpins() {
  struct sigaction action = {};
  action.sa_sigaction = OnTick;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigaction(kTickSignal, &action, nullptr);
}

}  // namespace fisim::ranks

#else

void fisim::ranks::WatchForSpins() {}

#endif
