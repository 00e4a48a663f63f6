#include "sim/watch/check/sleepers.h"

#include <sys/syscall.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sim/api/guard.h"

namespace fisim::check {
namespace {

// From a thread's `syscall` file: proc_pid_syscall(5).
std::optional<DescriptorWait> WaitIn(const std::filesystem::path& file) {
  int number = -1;
  uintptr_t first = 0;
  uintptr_t second = 0;
  if (!(std::ifstream(file) >> number >> std::hex >> first >> second))
    return {};
  // NOLINTBEGIN(performance-no-int-to-ptr)
  switch (number) {
#ifdef SYS_poll
    case SYS_poll:
#endif
    case SYS_ppoll:
      return {{.list = {reinterpret_cast<pollfd*>(first), second}}};
#ifdef SYS_select
    case SYS_select:
#endif
    case SYS_pselect6:
      return {{.set = reinterpret_cast<fd_set*>(second),
               .set_end = static_cast<int>(first)}};
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
#ifdef SYS_epoll_pwait2
    case SYS_epoll_pwait2:
#endif
    case SYS_epoll_pwait:
      return {{.epoll = static_cast<int>(first)}};
    default:
      return {};
  }
  // NOLINTEND(performance-no-int-to-ptr)
}

// The thread may have woken and freed the arguments since.
std::vector<int> DescriptorsOf(const DescriptorWait& wait) {
  std::vector<int> found;
  if (wait.epoll >= 0) found.push_back(wait.epoll);
  api::Guard guard;
  for (const pollfd& each : wait.list) {
    const int descriptor = guard.Load<int>(&each.fd);
    if (guard.failed()) return {};
    found.push_back(descriptor);
  }
  for (int i = 0; wait.set != nullptr && i < wait.set_end; ++i) {
    const auto bits = guard.Load<uint64_t>(
        reinterpret_cast<const uint64_t*>(wait.set) + i / 64);
    if (guard.failed()) return {};
    if ((bits >> i % 64 & 1) != 0) found.push_back(i);
  }
  return found;
}

// Whether it is one of those wanted, or an epoll set that holds one.
bool Covers(int descriptor, std::span<const int> wanted, int depth = 0) {
  constexpr int kDeepestEpoll = 5;  // The kernel's limit.
  if (std::ranges::count(wanted, descriptor) != 0) return true;
  if (depth == kDeepestEpoll) return false;
  std::ifstream info(absl::StrCat("/proc/self/fdinfo/", descriptor));
  int member = -1;
  for (std::string word; info >> word;) {
    if (word == "tfd:" && info >> member && Covers(member, wanted, depth + 1)) {
      return true;
    }
  }
  return false;
}

}  // namespace

bool SomebodySleepsOn(std::span<const int> descriptors, Runtime* runtime) {
  std::vector<DescriptorWait> waits;
  if (runtime != nullptr && runtime->scheduled()) {
    waits = runtime->DescriptorWaits();
  } else {
    std::error_code error;
    for (std::filesystem::directory_iterator task("/proc/self/task", error),
         end;
         task != end; task.increment(error)) {
      if (const auto wait = WaitIn(task->path() / "syscall"))
        waits.push_back(*wait);
    }
  }
  return std::ranges::any_of(waits, [&](const DescriptorWait& wait) {
    return std::ranges::any_of(DescriptorsOf(wait), [&](int descriptor) {
      return Covers(descriptor, descriptors);
    });
  });
}

}  // namespace fisim::check
