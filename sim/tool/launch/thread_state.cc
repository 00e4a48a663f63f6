#include "sim/tool/launch/thread_state.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <cinttypes>
#include <cstdio>
#include <fstream>
#include <string>

#include "absl/strings/str_cat.h"

namespace fisim::launch {
namespace {

std::string ReadLine(pid_t process, pid_t thread, const char* file) {
  std::ifstream in(
      absl::StrCat("/proc/", process, "/task/", thread, "/", file));
  std::string line;
  std::getline(in, line, '\0');
  return line;
}

}  // namespace

ThreadState StateOf(pid_t process, pid_t thread) {
  const std::string text = ReadLine(process, thread, "stat");
  char letter = 0;
  int64_t user = 0;
  int64_t system = 0;
  // The name before them may hold anything.
  if (std::sscanf(text.c_str() + (text.rfind(')') + 1),
                  " %c %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %" SCNd64
                  " %" SCNd64,
                  &letter, &user, &system) != 3) {
    return {};
  }
  const absl::Duration tick = absl::Seconds(1) / sysconf(_SC_CLK_TCK);
  return {letter == 'R'                    ? ThreadState::kRunning
          : letter == 'S'                  ? ThreadState::kAsleep
          : letter == 'Z' || letter == 'X' ? ThreadState::kGone
                                           : ThreadState::kHeldUp,
          user * tick, system * tick};
}

bool AwaitsStandardStream(pid_t process, pid_t thread) {
  int call = -1;
  uint64_t descriptor = 0;
  if (std::sscanf(ReadLine(process, thread, "syscall").c_str(), "%d %" SCNx64,
                  &call, &descriptor) != 2) {
    return false;
  }
  if (call == SYS_read || call == SYS_readv) return descriptor == STDIN_FILENO;
  return (call == SYS_write || call == SYS_writev) &&
         (descriptor == STDOUT_FILENO || descriptor == STDERR_FILENO);
}

bool IsSharedMemory(pid_t process, uint64_t address) {
  std::ifstream maps(absl::StrCat("/proc/", process, "/maps"));
  for (std::string line; std::getline(maps, line);) {
    uint64_t begin = 0;
    uint64_t end = 0;
    char sharing = 0;
    if (std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64 " %*3c%c", &begin,
                    &end, &sharing) == 3 &&
        begin <= address && address < end) {
      return sharing == 's';
    }
  }
  return false;
}

}  // namespace fisim::launch
