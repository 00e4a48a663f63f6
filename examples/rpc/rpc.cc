#include "examples/rpc/rpc.h"

namespace rpc {
namespace {

Packet Pack(uint64_t id, absl::string_view text) {
  Packet packet = {.id = id};
  text.copy(packet.text.data(), packet.text.size() - 1);
  return packet;
}

}  // namespace

uint64_t Client::Start(absl::string_view request) {
  ++last_id_;
  pending_[last_id_] = {Pack(last_id_, request), Clock::now()};
  return last_id_;
}

absl::StatusOr<std::string> Client::Finish(uint64_t id) {
  const Clock::time_point deadline = Clock::now() + kTimeout;
  while (!pending_.at(id).reply && Clock::now() < deadline) Poll();
  std::optional<std::string> reply = pending_.extract(id).mapped().reply;
  if (!reply) return absl::DeadlineExceededError("the server does not reply");
  return *std::move(reply);
}

void Client::Poll() {
  for (auto& [id, call] : pending_) {
    if (call.reply || Clock::now() < call.send_at) continue;
    if (!channel_.TrySend(call.request)) break;
    call.send_at = Clock::now() + kResendAfter;
  }
  if (const std::optional<Packet> reply = channel_.Poll()) {
    // A second reply may come after its call has finished.
    const auto call = pending_.find(reply->id);
    if (call != pending_.end()) call->second.reply = reply->text.data();
  }
}

void Server::Poll() {
  if (const std::optional<Packet> request = channel_.Poll()) {
    if (!replies_.contains(request->id)) {
      replies_[request->id] = Pack(request->id, handler_(request->text.data()));
    }
    unsent_.push_back(request->id);
  }
  while (!unsent_.empty() && channel_.TrySend(replies_[unsent_.front()])) {
    unsent_.pop_front();
  }
}

}  // namespace rpc
