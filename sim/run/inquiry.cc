#include "sim/run/inquiry.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "sim/util/thread.h"

namespace fisim::run {
namespace {

// Each process takes the first free one of this many names.
constexpr int kSeats = 4096;
// A message ends in this, so that one which was cut short is known.
constexpr char kEndMark = '\0';

sockaddr_un SeatAddress(absl::string_view job, int seat) {
  sockaddr_un address{.sun_family = AF_UNIX};
  absl::SNPrintF(address.sun_path + 1, sizeof(address.sun_path) - 1,
                 "fi_sim/%d/%016x/%d", geteuid(),
                 XXH64(job.data(), job.size(), 0), seat);
  return address;
}

// The process at the other end, if it is this user's.
std::optional<pid_t> OwnPeer(int socket) {
  ucred peer{};
  socklen_t bytes = sizeof(peer);
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &bytes) != 0 ||
      peer.uid != geteuid()) {
    return std::nullopt;
  }
  return peer.pid;
}

void SendAll(int socket, absl::string_view text) {
  const timeval limit = absl::ToTimeval(absl::Seconds(10));
  setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
  while (!text.empty()) {
    const ssize_t sent = send(socket, text.data(), text.size(), MSG_NOSIGNAL);
    if (sent <= 0) return;
    text.remove_prefix(sent);
  }
}

std::optional<std::string> Receive(int socket, absl::Time deadline) {
  std::string text;
  std::array<char, 16384> block;
  while (text.empty() || text.back() != kEndMark) {
    pollfd readable{.fd = socket, .events = POLLIN};
    const timespec limit = absl::ToTimespec(
        std::max(deadline - absl::Now(), absl::ZeroDuration()));
    if (TEMP_FAILURE_RETRY(ppoll(&readable, 1, &limit, nullptr)) <= 0) {
      return std::nullopt;
    }
    const ssize_t got = read(socket, block.data(), block.size());
    if (got <= 0) return std::nullopt;
    text.append(block.data(), got);
  }
  text.pop_back();
  return text;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Respondent>> Respondent::Start(
    absl::string_view job, Answerer answer) {
  const int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  for (int seat = 0; listener >= 0 && seat < kSeats; ++seat) {
    const sockaddr_un address = SeatAddress(job, seat);
    if (bind(listener, reinterpret_cast<const sockaddr*>(&address),
             sizeof(address)) == 0 &&
        listen(listener, SOMAXCONN) == 0) {
      return std::unique_ptr<Respondent>(
          new Respondent(listener, std::move(answer)));
    }
    if (errno != EADDRINUSE) break;
  }
  const int error = errno;
  if (listener >= 0) close(listener);
  return absl::ErrnoToStatus(error, "cannot listen for fi_sim status");
}

Respondent::Respondent(int listener, Answerer answer)
    : listener_(listener), answer_(std::move(answer)) {
  thread_ = util::StartDeafThread([this] { Serve(); });
}

Respondent::~Respondent() {
  shutdown(listener_, SHUT_RDWR);
  thread_.join();
  close(listener_);
}

void Respondent::Serve() const {
  while (true) {
    const int asker = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
    if (asker < 0) {
      if (errno == EINTR || errno == ECONNABORTED) continue;
      return;
    }
    const std::optional<std::string> question =
        OwnPeer(asker) ? Receive(asker, absl::Now() + absl::Seconds(10))
                       : std::nullopt;
    if (question && question->size() == 1) {
      SendAll(asker,
              answer_(static_cast<Question>(question->front())) + kEndMark);
    }
    close(asker);
  }
}

Answers AskJob(absl::string_view job, Question question,
               absl::Duration patience) {
  // All are asked before any is heard, so that their states are of one moment.
  std::vector<std::pair<int, pid_t>> asked;
  for (int seat = 0; seat < kSeats; ++seat) {
    const int asker =
        socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    const sockaddr_un address = SeatAddress(job, seat);
    const bool connected =
        connect(asker, reinterpret_cast<const sockaddr*>(&address),
                sizeof(address)) == 0;
    if (const auto pid = connected ? OwnPeer(asker) : std::nullopt) {
      SendAll(asker, std::string{static_cast<char>(question), kEndMark});
      asked.emplace_back(asker, *pid);
    } else {
      close(asker);
    }
  }

  Answers answers;
  const absl::Time deadline = absl::Now() + patience;
  for (const auto& [asker, pid] : asked) {
    // A forked child may keep the socket of a process that has ended.
    if (pid == 0 || kill(pid, 0) == 0) {
      if (std::optional<std::string> text = Receive(asker, deadline)) {
        if (!text->empty()) answers.texts.push_back(*std::move(text));
      } else {
        answers.silent.push_back(pid);
      }
    }
    close(asker);
  }
  return answers;
}

}  // namespace fisim::run
