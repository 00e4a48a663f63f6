#include "sim/decide/schedule/native.h"

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <atomic>

#include "absl/time/time.h"

namespace {

constinit thread_local bool slow_to_look_up = false;
constinit std::atomic<bool> looking_up = false;

}  // namespace

extern "C" void* dlsym(void* handle, const char* name) noexcept {
  if (slow_to_look_up) {
    looking_up = true;
    fisim::schedule::NativeSleep(absl::Milliseconds(100));
    looking_up = false;
  }
  return reinterpret_cast<decltype(&dlsym)>(
      dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34"))(handle, name);
}

namespace fisim::schedule {
namespace {

// A donor opens its gate, and a fiber at once takes its thread-local storage,
// which the dynamic loader uses in a lookup.
TEST(Gate, OpensOnlyOnceItsOpenerIsDoneWithTheLoader) {
  static Gate gate;
  static std::atomic<bool> opened = false;
  NativeSleep(absl::ZeroDuration());  // Looks nanosleep up.
  StartNativeThread(
      [](void*) -> void* {
        slow_to_look_up = true;
        gate.Open();
        opened = true;
        return nullptr;
      },
      nullptr);
  while (!looking_up && !opened) NativeSleep(absl::Milliseconds(1));
  gate.Pass();
  EXPECT_FALSE(looking_up);
}

}  // namespace
}  // namespace fisim::schedule
