// The packets that come to a port, and when it takes them in.

#include <algorithm>
#include <utility>

#include "sim/api/abi.h"
#include "sim/engine/connection.h"
#include "sim/engine/overtaking.h"
#include "sim/engine/port.h"
#include "sim/engine/receive.h"
#include "sim/engine/target.h"
#include "sim/engine/transmit.h"

namespace fisim::engine {
namespace {

using wire::Header;
using wire::Type;

// Fragments of the other types are each of use alone.
bool IsNeededWhole(Type type) {
  return type != Type::kWrite && type != Type::kData && type != Type::kFetched;
}

}  // namespace

void Port::Enable() {
  if (std::exchange(enabled_, true)) return;
  world.recorder().Record({.type = trace::Event::kListen,
                           .object = facts.id(),
                           .peer = static_cast<uint64_t>(location_)});
  if (automatic_ && regions != nullptr && world.wire.shared()) {
    world.NeedBackgroundProgress();
  }
  if (!inbox_.empty()) WantProgress();
}

void Port::AddReceiver(size_t index, Context& context) {
  receivers_[index] = &context;
  if (receivers_.size() == 1) only_receiver_ = &context;
  if (!inbox_.empty()) WantProgress();
}

void Port::RemoveContext(const Context& context) {
  std::ranges::replace(receivers_, &context, static_cast<Context*>(nullptr));
  if (only_receiver_ == &context) only_receiver_ = nullptr;
}

void Port::AddPoller(Poller& poller) {
  auto* found = std::ranges::find(pollers_, &poller, &Membership::poller);
  if (found != pollers_.end()) {
    ++found->bindings;
    return;
  }
  pollers_.push_back({&poller, 1, false});
  if (!inbox_.empty()) WantProgress();
}

void Port::RemovePoller(Poller& poller) {
  auto* found = std::ranges::find(pollers_, &poller, &Membership::poller);
  if (--found->bindings != 0) return;
  if (found->listed) std::erase(poller.ready, this);
  pollers_.erase(found);
}

void Port::Enlist(Membership& membership) {
  if (std::exchange(membership.listed, true)) return;
  membership.poller->ready.push_back(this);
  world.Notify(*membership.poller);
}

void Port::WantProgress() {
  if (!enabled_) return;
  for (Membership& membership : pollers_) Enlist(membership);
  if (automatic_ || pollers_.empty()) {
    Enlist(background_);
    world.NeedBackgroundProgress();
  } else if (world.replaying()) {
    Enlist(background_);
  }
}

void Port::Unstall() {
  stalled_ = false;
  WantProgress();
}

void Port::Progress(Poller& poller) {
  Membership& membership =
      &poller == background_.poller
          ? background_
          : *std::ranges::find(pollers_, &poller, &Membership::poller);
  membership.listed = false;
  const Turn turn(*this);
  bool again = DrainInbox();
  if (!backlogged_.empty()) Flush();
  if (!waiting.empty()) again |= StartWaiting(*this, /*step=*/true);
  if (!late_cancels.empty()) CancelLate(*this);
  if (again) WantProgress();
}

[[gnu::always_inline]] inline bool Port::Reachable(const Header& header) const {
  return header.type > Type::kAtomic || Receiver(header.rx_context) != nullptr;
}

[[gnu::always_inline]] inline bool Port::TakesInAtOnce(
    const Header& header) const {
  if (header.delay != 0 || !enabled_ || !Reachable(header)) [[unlikely]]
    return false;
  if (world.replaying()) [[unlikely]]
    return false;
  const bool request =
      header.type <= Type::kHello &&
      (header.type != Type::kSend || header.Has(Header::kWantsAck));
  if (!request || automatic_ || pollers_.empty()) return true;
  return world.polling() != nullptr &&
         std::ranges::find(pollers_, world.polling(), &Membership::poller) !=
             pollers_.end();
}

[[gnu::flatten]] void Port::OnPacket(const Header& header,
                                     const wire::Payload& payload) {
  Peer& peer = PeerAt(header.source);
  if ((header.Has(Header::kMoreFragments) || header.offset != 0) &&
      IsNeededWhole(header.type)) [[unlikely]] {
    return Reassemble(peer, header, payload);
  }
  if (in_turn_ || !inbox_.empty() || header.Has(Header::kEndFirst) ||
      !TakesInAtOnce(header)) [[unlikely]] {
    return Defer(peer, header, payload);
  }
  const Turn turn(*this);
  Dispatch(peer, header, payload);
}

[[gnu::flatten]] void Port::Defer(Peer& peer, const Header& header,
                                  const wire::Payload& payload) {
  Enqueue(Keep(peer, header, payload));
}

void Port::Enqueue(Packet& packet) {
  Header& header = packet.header;
  if (header.offset != 0) {
    header.follows = wire::kAllLanes;
    header.delay = 0;
  } else if (header.Has(Header::kEndFirst)) [[unlikely]] {
    // fi_endpoint(3): FI_ORDER_DATA is an attribute of the receive side.
    const Context* receiver = Receiver(header.rx_context);
    const api::Endpoint& target = receiver != nullptr ? receiver->facts : facts;
    if ((target.attributes().rx.comp_order & api::kOrderData) != 0) {
      header.flags &= ~Header::kEndFirst;
    } else {
      header.delay = std::max<uint8_t>(header.delay, 1);
    }
  }
  // In a replay, the news may have come earlier than it did when recorded.
  if (header.type == Type::kGone && !world.replaying())
    packet.peer->leaving = true;
  const bool first = inbox_.empty();
  inbox_.push_back(packet);
  if (in_turn_) {
    loose_ends_ = true;
  } else if (first || !world.chooser.calm() || world.replaying() ||
             receivers_.size() != 1) {
    // Otherwise the packets ahead of it have asked already, and none is held
    // up.
    WantProgress();
  }
}

void Port::Reassemble(Peer& peer, const Header& header,
                      const wire::Payload& payload) {
  if (header.offset == 0) {
    if (peer.partial == nullptr) peer.partial = &world.packets.Take();
    Packet& packet = *peer.partial;
    packet.header = header;
    packet.header.flags &= ~Header::kMoreFragments;
    packet.peer = &peer;
    packet.storage.Resize(header.type == Type::kAtomic
                              ? AtomicPayloadBytes(header)
                              : header.bytes);
    packet.payload = packet.storage.View();
  }
  if (peer.partial == nullptr) return;
  wire::Copy(peer.partial->storage.data() + header.offset, payload);
  if (header.Has(Header::kMoreFragments)) return;
  const Turn turn(*this);
  Enqueue(*std::exchange(peer.partial, nullptr));
}

void Port::OnLinkLost(const wire::Job::Link& link) {
  const Turn turn(*this);
  for (const auto& peer : peers_) {
    if (peer->route.link == &link) {
      Enqueue(Keep(*peer,
                   {.type = Type::kGone,
                    .follows = wire::kAllLanes,
                    .source = peer->location},
                   {}));
    }
  }
}

void Port::TieLooseEnds() {
  while (std::exchange(loose_ends_, false)) {
    for (Peer* peer : std::exchange(to_disconnect_, {}))
      Disconnect(*this, *peer);
    while (!inbox_.empty() && TakesInAtOnce(inbox_.front().header)) {
      Packet& packet = inbox_.front();
      inbox_.pop_front();
      TakeIn(packet);
    }
    if (std::exchange(recheck_waiting_, false) &&
        StartWaiting(*this, /*step=*/false)) {
      WantProgress();
    }
  }
  if (!inbox_.empty()) WantProgress();
}

bool Port::DrainInbox() {
  const uint64_t pass = world.NextPass();
  bool again = false;
  for (auto next = inbox_.begin(); next != inbox_.end();) {
    Packet& packet = *next;
    Header& header = packet.header;
    const uint8_t blocked = packet.peer->BlockedLanes(pass);
    bool waits = (header.follows & blocked) != 0 || !Reachable(header);
    if (header.delay != 0) {
      if (--header.delay == 0 && !waits && header.Has(Header::kEndFirst)) {
        if (blocked != 0) NoteOvertaking(packet);
        WriteEnd(*this, packet);
      }
      waits = again = true;
    }
    if (waits || (world.replaying() &&
                  world.sequencer->Holds(*this, *packet.peer, header))) {
      packet.peer->Block(pass, header.lanes);
      ++next;
      continue;
    }
    if (blocked != 0) NoteOvertaking(packet);
    // Taking it in may add packets at the end, but removes none.
    next = inbox_.erase(next);
    TakeIn(packet);
  }
  return again;
}

void Port::NoteOvertaking(const Packet& packet) {
  const Header& header = packet.header;
  for (const Packet& passed : inbox_) {
    if (&passed == &packet) return;
    if (passed.peer != packet.peer) continue;
    if ((passed.header.lanes & header.lanes & wire::kSendLane) != 0) {
      packet.peer->reordered = true;
    } else {
      NoteEarlyArrival(*this, *packet.peer, header, passed.header);
    }
  }
}

[[gnu::flatten]] void Port::TakeIn(Packet& packet) {
  const wire::Payload& payload = packet.payload;
  if (payload.loan == nullptr ||
      (!payload.Withdrawn() && world.MayAccess(payload.loan->ticket))) {
    Dispatch(*packet.peer, packet.header, payload);
  } else if (!payload.Withdrawn()) {
    FailForMemory(*this, *packet.peer, packet.header);
  }
  Discard(packet);
}

[[gnu::always_inline]] inline void Port::Dispatch(
    Peer& peer, const Header& header, const wire::Payload& payload) {
  if (world.sequencer != nullptr)
    world.sequencer->NoteTake(*this, peer, header);
  if (header.type <= Type::kAtomic) {
    if (peer.ignored) [[unlikely]]
      return;
    if ((header.flags & (Header::kFenced | Header::kPassed)) != 0)
        [[unlikely]] {
      peer.fenced |= header.Has(Header::kFenced);
      peer.reordered |= header.Has(Header::kPassed);
    }
  }
  if (header.type <= Type::kOffer) [[likely]]
    return OnMessage(*Receiver(header.rx_context), peer, header, payload);
  switch (header.type) {
    case Type::kSend:
    case Type::kOffer:
      return;
    case Type::kRevoke:
      return OnRevoke(*Receiver(header.rx_context), peer, header);
    case Type::kWrite:
    case Type::kRead:
    case Type::kAtomic:
      return OnRemoteAccess(*Receiver(header.rx_context), peer, header,
                            payload);
    case Type::kHello:
      return Emit(peer, {.type = Type::kWelcome});
    case Type::kWelcome:
      peer.contact = Peer::Contact::kMade;
      return world.NoteActivity(rank);
    case Type::kData:
      return OnData(*this, peer, header, payload);
    case Type::kPull:
    case Type::kFetched:
    case Type::kAck:
    case Type::kDenial:
      return OnReply(*this, peer, header, payload);
    case Type::kOvertook:
      return OnOvertook(*this, peer, header);
    case Type::kCredit:
      return ReturnRoom(peer, {header.messages, header.bytes});
    case Type::kConnect:
    case Type::kAccept:
    case Type::kReject:
    case Type::kShutdown:
    case Type::kGone:
      return OnConnectionPacket(*this, peer, header, payload);
  }
}

}  // namespace fisim::engine
