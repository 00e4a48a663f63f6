// What only a rank that is a process needs: waits for PMI and for other ranks'
// pipes and sockets, and notice of what the seed cannot fix.
#include <fcntl.h>
#include <poll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <span>

#include "sim/decide/ranks/scheduler_stub.h"
#include "sim/decide/schedule/interpose.h"

namespace fisim::schedule {
namespace {

bool MayWait(const void* caller) {
  return this_task != nullptr && OwnerOf(caller) != Owner::kFabric &&
         !CurrentScheduler()->InSimulator();
}

bool IsReadable(int descriptor) {
  pollfd wanted = {.fd = descriptor, .events = POLLIN};
  return FISIM_NATIVE(poll)(&wanted, 1, 0) != 0;
}

// Calls `take` once that will not block.
template <typename Take>
auto WhenReadable(int descriptor, int flags, const void* caller, Take take) {
  // Input comes from outside the run, so the others wait with the reader.
  struct stat facts = {};
  if (!MayWait(caller) || descriptor == STDIN_FILENO ||
      fstat(descriptor, &facts) != 0 || S_ISREG(facts.st_mode) ||
      S_ISCHR(facts.st_mode)) {
    return take();
  }
  Scheduler& scheduler = *CurrentScheduler();
  if (facts.st_ino == scheduler.block().slot(scheduler.rank()).pmi_socket) {
    while (!IsReadable(descriptor)) scheduler.AwaitPmi();
    return take();
  }
  if (!IsReadable(descriptor)) {
    const bool blocks = (flags & MSG_DONTWAIT) == 0 &&
                        (fcntl(descriptor, F_GETFL) & O_NONBLOCK) == 0;
    timeval limit = {};
    socklen_t bytes = sizeof limit;
    getsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &limit, &bytes);
    if (blocks && timerisset(&limit)) {
      scheduler.Escape("it read from a socket that has a timeout");
      return take();
    }
    pollfd wanted = {.fd = descriptor, .events = POLLIN};
    if (blocks) {
      poll(&wanted, 1, -1);
    } else {
      scheduler.Yield();
    }
  }
  const auto result = take();
  if (result > 0 && (S_ISFIFO(facts.st_mode) || S_ISSOCK(facts.st_mode)))
    scheduler.Tell({.kind = ranks::Notice::kMoved});
  return result;
}

void EscapeIf(bool condition, const char* reason) {
  if (condition && this_task != nullptr) CurrentScheduler()->Escape(reason);
}

// The kernel delays their packets by the real clock, and their other end may be
// outside the run.
void EscapeIfInternet(const sockaddr* address) {
  EscapeIf(address != nullptr && (address->sa_family == AF_INET ||
                                  address->sa_family == AF_INET6),
           "it used an Internet socket");
}

// The same bytes in every run, since a pin has no seed.
void FillRandom(void* buffer, size_t bytes) {
  static constinit std::atomic<uint64_t> drawn = 0;
  for (uint8_t& byte : std::span(static_cast<uint8_t*>(buffer), bytes)) {
    uint64_t x = (++drawn + (uint64_t{CurrentScheduler()->rank()} << 48)) *
                 0x9e3779b97f4a7c15;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    byte = ((x ^ (x >> 27)) * 0x94d049bb133111eb) >> 56;
  }
}

}  // namespace

#define FISIM_WHEN_READABLE(descriptor, flags, call)                  \
  return WhenReadable(descriptor, flags, __builtin_return_address(0), \
                      [&] { return call; })

FISIM_INTERPOSER ssize_t read(int from, void* buffer, size_t bytes) {
  FISIM_WHEN_READABLE(from, bytes == 0 ? MSG_DONTWAIT : 0,
                      FISIM_NATIVE(read)(from, buffer, bytes));
}

// What _FORTIFY_SOURCE makes of read.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
FISIM_INTERPOSER ssize_t __read_chk(int from, void* buffer, size_t bytes,
                                    size_t room) {
  if (room < bytes) std::abort();
  FISIM_WHEN_READABLE(from, bytes == 0 ? MSG_DONTWAIT : 0,
                      FISIM_NATIVE(read)(from, buffer, bytes));
}

FISIM_INTERPOSER ssize_t readv(int from, const iovec* parts, int count) {
  FISIM_WHEN_READABLE(from, 0, FISIM_NATIVE(readv)(from, parts, count));
}

FISIM_INTERPOSER ssize_t recv(int from, void* buffer, size_t bytes, int flags) {
  FISIM_WHEN_READABLE(from, flags,
                      FISIM_NATIVE(recv)(from, buffer, bytes, flags));
}

FISIM_INTERPOSER ssize_t recvfrom(int from, void* buffer, size_t bytes,
                                  int flags, sockaddr* sender,
                                  socklen_t* sender_bytes) {
  FISIM_WHEN_READABLE(
      from, flags,
      FISIM_NATIVE(recvfrom)(from, buffer, bytes, flags, sender, sender_bytes));
}

FISIM_INTERPOSER ssize_t recvmsg(int from, msghdr* message, int flags) {
  FISIM_WHEN_READABLE(from, flags, FISIM_NATIVE(recvmsg)(from, message, flags));
}

FISIM_INTERPOSER int accept(int from, sockaddr* peer, socklen_t* bytes) {
  FISIM_WHEN_READABLE(from, 0, FISIM_NATIVE(accept)(from, peer, bytes));
}

FISIM_INTERPOSER int accept4(int from, sockaddr* peer, socklen_t* bytes,
                             int flags) {
  FISIM_WHEN_READABLE(from, 0, FISIM_NATIVE(accept4)(from, peer, bytes, flags));
}

FISIM_INTERPOSER int bind(int socket, const sockaddr* address,
                          socklen_t bytes) noexcept {
  if (MayWait(__builtin_return_address(0))) EscapeIfInternet(address);
  return FISIM_NATIVE(bind)(socket, address, bytes);
}

FISIM_INTERPOSER int connect(int socket, const sockaddr* address,
                             socklen_t bytes) {
  if (MayWait(__builtin_return_address(0))) EscapeIfInternet(address);
  return FISIM_NATIVE(connect)(socket, address, bytes);
}

FISIM_INTERPOSER unsigned alarm(unsigned seconds) noexcept {
  EscapeIf(seconds != 0, "it set an alarm");
  return FISIM_NATIVE(alarm)(seconds);
}

FISIM_INTERPOSER int setitimer(int which, const itimerval* value,
                               itimerval* old) noexcept {
  EscapeIf(value != nullptr && timerisset(&value->it_value), "it set an alarm");
  return FISIM_NATIVE(setitimer)(which, value, old);
}

FISIM_INTERPOSER int kill(pid_t process, int signal) noexcept {
  EscapeIf(signal != 0 && process != getpid(), "it signalled another process");
  return FISIM_NATIVE(kill)(process, signal);
}

FISIM_INTERPOSER ssize_t getrandom(void* buffer, size_t bytes, unsigned flags) {
  if (this_task == nullptr)
    return FISIM_NATIVE(getrandom)(buffer, bytes, flags);
  FillRandom(buffer, bytes);
  return static_cast<ssize_t>(bytes);
}

FISIM_INTERPOSER int getentropy(void* buffer, size_t bytes) {
  if (this_task == nullptr) return FISIM_NATIVE(getentropy)(buffer, bytes);
  FillRandom(buffer, bytes);
  return 0;
}

}  // namespace fisim::schedule
