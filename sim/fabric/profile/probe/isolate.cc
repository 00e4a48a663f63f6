#include "sim/fabric/profile/probe/isolate.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>

#include "absl/strings/str_cat.h"

namespace fisim::probe {
namespace {

constexpr absl::Duration kGrace = absl::Seconds(1);

void PrepareChild() {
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

Child::Child(absl::FunctionRef<void(const Link&)> body)
    : process_(util::Subprocess::Start([&](int socket) {
        PrepareChild();
        body(Link(socket));
        // Providers remove their shared memory in exit handlers.
        std::exit(0);
      })) {}

void Child::Kill() {
  if (!process_.ok()) return;
  // SIGTERM comes first, since on that shm removes its files from /dev/shm.
  for (const int number : {SIGTERM, SIGKILL}) {
    (*process_)->Signal(number);
    if ((*process_)->Await(kGrace)) return;
  }
}

std::string Child::Stop() {
  if (!process_.ok()) return std::string(process_.status().message());
  if (!(*process_)->Await(kGrace)) {
    Kill();
    return "hangs";
  }
  const int status = *(*process_)->wait_status();
  return WIFSIGNALED(status)
             ? absl::StrCat("crashes (", strsignal(WTERMSIG(status)), ")")
             : absl::StrCat("exits with ", WEXITSTATUS(status));
}

}  // namespace fisim::probe
