// Accesses to the application's memory that fail where others would crash.
//
//   Guard guard;
//   const auto word = guard.Load<uint64_t>(buffer);
//   if (guard.failed()) ...
//
// A handler of SIGSEGV and SIGBUS does the work, so an access that succeeds
// costs next to nothing. It passes every other fault on to the handler that was
// there before. A thread that blocks those signals is not protected.
#ifndef SIM_API_GUARD_H_
#define SIM_API_GUARD_H_

#include <sys/uio.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "absl/functional/function_ref.h"

namespace fisim::api {

// Puts the handler in place, or back in front of one that the program has
// installed since. It takes a system call.
void ArmGuards();

// False if `access` faulted, and was abandoned there. So it must own nothing.
[[nodiscard]] bool Guarded(absl::FunctionRef<void()> access);

// For a few words, at less cost than Guarded. A failed load gives any value.
class Guard {
  template <typename T>
  using Bytes = char[sizeof(T)];

 public:
  bool failed() const { return failed_ != 0; }

#ifdef __x86_64__
#if __has_attribute(retain)
#define FISIM_GUARD_SECTION "fisim_guards, \"aR?\""
#else
#define FISIM_GUARD_SECTION "fisim_guards, \"a?\""
#endif
// Lists where the instruction starts and ends. The handler skips it, and sets
// the register that holds `failed_`.
#define FISIM_GUARDED(instruction)                           \
  "1: " instruction "\n2: .pushsection " FISIM_GUARD_SECTION \
  "\n.balign 4\n.long 1b - ., 2b - .\n.popsection"

  template <typename T>
  [[gnu::always_inline]] T Load(const void* from) {
    T value;
    asm volatile(FISIM_GUARDED("mov %2, %0")
                 : "=r"(value), "+a"(failed_)
                 : "m"(*static_cast<const Bytes<T>*>(from)));
    return value;
  }

  template <typename T>
  [[gnu::always_inline]] void Store(void* to, T value) {
    asm volatile(FISIM_GUARDED("mov %2, %0")
                 : "=m"(*static_cast<Bytes<T>*>(to)), "+a"(failed_)
                 : "r"(value));
  }
#undef FISIM_GUARDED
#undef FISIM_GUARD_SECTION
#else
  template <typename T>
  T Load(const void* from) {
    T value{};
    failed_ |= !Guarded([&] { std::memcpy(&value, from, sizeof(T)); });
    return value;
  }

  template <typename T>
  void Store(void* to, T value) {
    failed_ |= !Guarded([&] { std::memcpy(to, &value, sizeof(T)); });
  }
#endif

 private:
  uint32_t failed_ = 0;
};

// Whether the first and the last byte can be read, or there are none.
[[gnu::always_inline]] inline bool EndsAreThere(iovec buffer) {
  if (buffer.iov_len == 0) return true;
  const auto* first = static_cast<const char*>(buffer.iov_base);
  Guard guard;
  guard.Load<char>(first);
  if (guard.failed()) return false;
  guard.Load<char>(first + (buffer.iov_len - 1));
  return !guard.failed();
}

bool TryMoveAnySize(void* to, const void* from, size_t bytes);

// memmove. If it fails, any part of the bytes may have been moved.
[[nodiscard, gnu::always_inline]] inline bool TryMove(void* to,
                                                      const void* from,
                                                      size_t bytes) {
  if (bytes - sizeof(uint64_t) > sizeof(uint64_t)) {
    return TryMoveAnySize(to, from, bytes);
  }
  // Two words that may overlap are much quicker than a call.
  const size_t last = bytes - sizeof(uint64_t);
  Guard guard;
  const auto head = guard.Load<uint64_t>(from);
  const auto tail = guard.Load<uint64_t>(static_cast<const char*>(from) + last);
  if (guard.failed()) return false;
  guard.Store(to, head);
  guard.Store(static_cast<char*>(to) + last, tail);
  return !guard.failed();
}

}  // namespace fisim::api

#endif  // SIM_API_GUARD_H_
