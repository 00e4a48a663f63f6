#include "shim/cluster/worker.h"

#include <gtest/gtest.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"

namespace fisim::cluster {
namespace {

// Appends what is there to read.
void Drain(int socket, std::string& stream) {
  char buffer[4096];
  ssize_t count = 0;
  while ((count = recv(socket, buffer, sizeof buffer, MSG_DONTWAIT)) > 0) {
    stream.append(buffer, count);
  }
}

// The child's end of the socket.
class ParentLink final : public shim::Peers {
 public:
  ParentLink(int socket, int index, int size)
      : socket_(socket), index_(index), size_(size) {}

  bool Hosts(int rank) override { return rank % size_ == index_; }

  void Send(absl::string_view key, absl::string_view value) override {
    Write({Frame::kShare, {std::string(key), std::string(value)}});
  }

  void Poll(absl::FunctionRef<void(absl::string_view, absl::string_view)>
                receive) override {
    Drain(socket_, received_);
    while (const std::optional<Frame> frame = TakeFrame(received_)) {
      receive(frame->fields[0], frame->fields[1]);
    }
  }

  void Write(const Frame& frame) const {
    const std::string bytes = Encode(frame);
    for (absl::string_view rest = bytes; !rest.empty();) {
      const ssize_t count = TEMP_FAILURE_RETRY(
          send(socket_, rest.data(), rest.size(), MSG_NOSIGNAL));
      if (count < 0) _exit(1);
      rest.remove_prefix(count);
    }
  }

 private:
  const int socket_;
  const int index_;
  const int size_;
  std::string received_;
};

void RunChild(Share share, ParentLink link) {
  const shim::CaseResult ended = share(link);
  std::fflush(nullptr);
  if (const auto* test =
          testing::UnitTest::GetInstance()->current_test_info()) {
    for (int i = 0; i < test->result()->test_property_count(); ++i) {
      const testing::TestProperty& property =
          test->result()->GetTestProperty(i);
      link.Write({Frame::kProperty, {property.key(), property.value()}});
    }
  }
  for (const auto& [rule, count] : ended.result.faults) {
    link.Write({Frame::kFired, {rule, absl::StrCat(count)}});
  }
  link.Write(EndFrame(ended));
}

std::string NameOfProcess(int index) {
  char host[HOST_NAME_MAX + 1] = "";
  gethostname(host, HOST_NAME_MAX);
  return absl::StrCat("process ", index, " on ", host);
}

std::string HowItDied(int status) {
  return WIFSIGNALED(status)
             ? absl::StrCat("died of signal ", WTERMSIG(status), " (",
                            strsignal(WTERMSIG(status)), ")")
             : absl::StrCat("exited with status ", WEXITSTATUS(status),
                            " in the middle of the case");
}

}  // namespace

Worker::Worker(Share share, int index, int size) : name_(NameOfProcess(index)) {
  auto child = util::Subprocess::Start(
      [&](int socket) { RunChild(share, ParentLink(socket, index, size)); });
  if (child.ok()) {
    child_ = *std::move(child);
  } else {
    EndWith(Verdict::kFailed, child.status().message());
  }
}

// One that is stuck in a driver may never go, so the wait has an end.
Worker::~Worker() {
  if (child_ == nullptr) return;
  child_->Signal(SIGKILL);
  child_->Await(absl::Seconds(2));
}

void Worker::Tell(const Frame& frame) {
  if (!ended_) unsent_ += Encode(frame);
}

void Worker::Transfer(absl::Duration patience) {
  const int socket = ended_ ? -1 : child_->socket();
  const ssize_t sent =
      send(socket, unsent_.data(), unsent_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent > 0) unsent_.erase(0, sent);
  pollfd readable{.fd = socket, .events = POLLIN};
  const timespec timeout = absl::ToTimespec(patience);
  ppoll(&readable, 1, &timeout, nullptr);
}

std::string Worker::Listen(absl::Duration patience) {
  Transfer(patience);
  if (!ended_) {
    // Asked first, so that nothing it sent before its end is missed.
    const bool gone = child_->Await(absl::ZeroDuration());
    Drain(child_->socket(), received_);
    while (const std::optional<Frame> frame = TakeFrame(received_)) {
      frames_ += Encode(*frame);
      ended_ = ended_ || frame->kind == Frame::kEnd;
    }
    if (gone) EndWith(Verdict::kFailed, HowItDied(*child_->wait_status()));
  }
  return std::exchange(frames_, "");
}

void Worker::Stop(absl::string_view complaint) {
  if (child_ != nullptr) child_->Signal(SIGKILL);
  EndWith(complaint.empty() ? Verdict::kPassed : Verdict::kHung, complaint);
}

void Worker::EndWith(Verdict verdict, absl::string_view complaint) {
  if (std::exchange(ended_, true)) return;
  Outcome outcome{.verdict = verdict};
  if (!complaint.empty()) {
    outcome.failures.push_back(
        {.message = absl::StrCat(
             verdict == Verdict::kHung ? "fi_sim: error[hang]: " : "", name_,
             " ", complaint)});
  }
  frames_ += Encode(
      EndFrame({outcome,
                {.cause = verdict == Verdict::kHung ? search::kTimedOut
                                                    : "a process died"}}));
}

}  // namespace fisim::cluster
