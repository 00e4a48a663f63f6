#include "sim/profile/probe/isolate.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace fisim::probe {
namespace {

constexpr absl::Duration kGrace = absl::Seconds(1);

void PrepareChild() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  const rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  // Libraries that libfabric links catch these as they load, and would turn a
  // crash into an exit and a file of their own.
  for (const int number : {SIGSEGV, SIGBUS, SIGILL, SIGABRT, SIGINT, SIGTERM}) {
    std::signal(number, SIG_DFL);
  }
  std::signal(SIGPIPE, SIG_IGN);
}

}  // namespace

void Link::Send(absl::string_view message) const {
  const size_t size = message.size();
  send(socket_, &size, sizeof(size), MSG_NOSIGNAL);
  send(socket_, message.data(), size, MSG_NOSIGNAL);
}

std::optional<std::string> Link::Receive(absl::Duration timeout) const {
  pollfd ready = {socket_, POLLIN, 0};
  size_t size = 0;
  if (poll(&ready, 1, static_cast<int>(absl::ToInt64Milliseconds(timeout))) !=
          1 ||
      recv(socket_, &size, sizeof(size), MSG_WAITALL) != sizeof(size)) {
    return std::nullopt;
  }
  std::string message(size, '\0');
  if (size != 0 && recv(socket_, message.data(), size, MSG_WAITALL) !=
                       static_cast<ssize_t>(size)) {
    return std::nullopt;
  }
  return message;
}

Child::Child(absl::FunctionRef<void(const Link&)> body) {
  int sockets[2] = {-1, -1};
  std::fflush(nullptr);
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) == 0) {
    pid_ = fork();
  }
  if (pid_ == 0) {
    close(sockets[0]);
    PrepareChild();
    body(Link(sockets[1]));
    // Providers remove their shared memory in exit handlers.
    std::exit(0);
  }
  if (pid_ < 0) failure_to_start_ = std::strerror(errno);
  close(sockets[1]);
  socket_ = sockets[0];
}

Child::~Child() {
  Stop();
  close(socket_);
}

bool Child::Ends(absl::Duration timeout) {
  const absl::Time deadline = absl::Now() + timeout;
  while (pid_ > 0 && waitpid(pid_, &status_, WNOHANG) == 0) {
    if (absl::Now() > deadline) return false;
    absl::SleepFor(absl::Milliseconds(1));
  }
  pid_ = -1;
  return true;
}

void Child::Kill() {
  // SIGTERM comes first, since on that shm removes its files from /dev/shm.
  for (const int number : {SIGTERM, SIGKILL}) {
    if (pid_ > 0) kill(pid_, number);
    if (Ends(kGrace)) return;
  }
}

std::string Child::Stop() {
  if (!failure_to_start_.empty()) {
    return absl::StrCat("cannot start (", failure_to_start_, ")");
  }
  if (!Ends(kGrace)) {
    Kill();
    return "hangs";
  }
  return WIFSIGNALED(status_)
             ? absl::StrCat("crashes (", strsignal(WTERMSIG(status_)), ")")
             : absl::StrCat("exits with ", WEXITSTATUS(status_));
}

}  // namespace fisim::probe
