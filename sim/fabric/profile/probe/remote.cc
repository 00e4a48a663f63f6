#include "sim/fabric/profile/probe/remote.h"

#include <rdma/fi_tagged.h>

#include <optional>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace fisim::probe {
namespace {

// An order is the size of a receive to post. Any other one means "leave".
void Serve(const Target& target, const Link& link) {
  try {
    Side side(target, {});
    const std::optional<std::string> prober = link.Receive(target.timeout);
    if (!prober || prober->empty()) return;
    side.Insert(*prober);
    link.Send(side.Address());
    for (;;) {
      side.Poll();
      for (; !side.received.empty(); side.received.pop_front()) link.Send("");
      const std::optional<std::string> order =
          link.Receive(absl::Milliseconds(1));
      if (!order) continue;
      size_t size = 0;
      if (!absl::SimpleAtoi(*order, &size)) return;
      TaggedRecv(side, size);
    }
  } catch (const Abandoned&) {
    return;  // The prober hears nothing, and says so.
  }
}

}  // namespace

RemotePair::RemotePair(const Target& target)
    : target_(target),
      peer_([&](const Link& link) { Serve(target, link); }),
      side_(target, {}),
      waiter_(target, {&side_}) {
  peer_.link().Send(side_.Address());
  const std::optional<std::string> address =
      peer_.link().Receive(target.timeout);
  if (!address) throw Abandoned{"the peer " + peer_.Stop()};
  to_peer_ = side_.Insert(*address);
}

Fate RemotePair::Send(size_t size) {
  return waiter_.Try([&] { return TaggedSend(side_, to_peer_, size); },
                     side_.transmitted);
}

Fate RemotePair::SendAndCancel(size_t size) {
  void* context = side_.NewContext();
  const Fate fate = waiter_.Try(
      [&] {
        return fi_tsend(side_.ep(), side_.out(), size, side_.desc(), to_peer_,
                        0, context);
      },
      side_.transmitted);
  if (fate.reaction != Reaction::kSilence) return fate;
  fi_cancel(&side_.ep()->fid, context);
  return Transmitted();
}

void RemotePair::AwaitReceipt() {
  // Only the lack of an event is judged by the target's patience.
  Target patient = target_;
  patient.patience = target_.timeout / 4;
  if (!Waiter(patient, {&side_}).Until([&] {
        return peer_.link().Receive(absl::ZeroDuration()).has_value();
      })) {
    throw Abandoned{"a message does not get through"};
  }
}

void RemotePair::Deliver(size_t size) {
  peer_.link().Send(absl::StrCat(size));
  AwaitReceipt();
}

void RemotePair::Connect() {
  peer_.link().Send("8");
  Send();
  AwaitReceipt();
}

void RemotePair::Kill() {
  constexpr int kPolls = 5000;
  peer_.Kill();
  absl::SleepFor(absl::Milliseconds(250));
  for (int i = 0; i < kPolls; ++i) side_.Poll();
  Transmitted();
}

void RemotePair::Dismiss() {
  peer_.link().Send("");
  peer_.Stop();
}

}  // namespace fisim::probe
