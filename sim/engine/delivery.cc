#include "sim/engine/delivery.h"

#include <algorithm>

#include "sim/engine/address_table.h"
#include "sim/engine/promise.h"
#include "sim/engine/receive.h"
#include "sim/engine/target.h"

namespace fisim::engine {
namespace {

using choice::Site;
using wire::Header;
using wire::Type;

constexpr uint32_t kMostPaddingWords = 4;

void RecordMatch(const Promise& promise, const wire::Header& message) {
  promise.context->world.recorder().Record(
      {.type = trace::Event::kMatch,
       .call = promise.call,
       .object = promise.id.endpoint,
       .number = promise.id.number,
       .peer_number = message.number,
       .peer = static_cast<uint64_t>(message.source),
       .tag = message.tag,
       .bytes = message.bytes});
}

bool IsMulti(const Receive& receive) {
  return (receive.flags & FI_MULTI_RECV) != 0;
}

// Uses up the part of a multi-receive buffer that a message takes. Returns
// whether enough is left for another.
bool Consume(Receive& receive, const Match& match) {
  Context& context = *receive.promise.context;
  const size_t padding =
      sizeof(uint64_t) *
      context.Choose(Site::kMultiRecvPadding, receive.promise.call,
                     ++context.multi_recv_messages, kMostPaddingWords + 1);
  receive.used = std::min(receive.bytes, match.offset + match.bytes + padding);
  const size_t left = receive.bytes - receive.used;
  const size_t least = context.rx->min_multi_recv;
  return left != 0 && left >= least;
}

[[gnu::noinline]] void ReportTruncation(Match match, const Header& message) {
  const Promise& promise = match.receive->promise;
  match.receiver->world.Report(
      {.type = api::Incident::kTruncated,
       .object = promise.id.endpoint,
       .call = promise.call,
       .ticket = promise.id.ticket,
       .peer = match.receiver->port->NameOf(*match.peer),
       .bytes = message.bytes,
       .limit = match.bytes,
       .reordered = match.peer->reordered});
}

// Reports a match that has an error to tell, or may have. False if it has none.
[[gnu::noinline]] bool ReportFailure(Match match, const Header& message,
                                     Outlet outlet,
                                     api::Completion completion) {
  const Context& receiver = *match.receiver;
  const Profile& profile = receiver.world.profile;
  api::Failure failure{completion, match.error};
  if (failure.error == 0 && match.bytes < message.bytes &&
      profile.truncation != Truncation::kSuccess) {
    failure.error = profile.truncation_errno;
    if (profile.truncation == Truncation::kError)
      failure.excess = message.bytes - match.bytes;
  }
  if (failure.error == 0 && (receiver.caps & FI_SOURCE_ERR) != 0 &&
      receiver.av() != nullptr &&
      receiver.av()->Find(message.source) == FI_ADDR_NOTAVAIL) {
    failure.error = FI_EADDRNOTAVAIL;
    failure.data =
        profile::EncodeAddress({message.source_ip, wire::Port(message.source)},
                               receiver.attributes().addr_format);
  }
  if (failure.error == 0) return false;
  Fail(match.receive->promise, outlet, std::move(failure));
  return true;
}

// The release of a multi-receive buffer, in an entry of its own.
[[gnu::noinline]] void ReportRelease(const Receive& receive,
                                     const Context& receiver) {
  Promise release = receive.promise;
  release.counted = false;
  release.work_counter = nullptr;
  Succeed(release, {receiver, true}, {.flags = FI_MULTI_RECV});
}

void Complete(const Match& match, const Header& message) {
  Receive& receive = *match.receive;
  Context& receiver = *match.receiver;
  const bool ends = !receive.posted && receive.deliveries == 0;
  const size_t prefix =
      message.Has(Header::kFromWrite) ? 0 : receiver.limits.prefix_bytes;
  fi_cq_tagged_entry entry = EntryFor(message);
  if (!message.Has(Header::kFromWrite)) entry.len = match.bytes + prefix;
  bool released_apart = false;
  if (IsMulti(receive)) [[unlikely]] {
    entry.buf = static_cast<char*>(receive.iov.data()->iov_base) +
                match.offset - prefix;
    if (ends && !receive.cancelled) {
      const Context& poster = *receive.promise.context;
      released_apart =
          !receive.promise.wants_entry ||
          receiver.world.profile.multi_recv_own_entry ||
          poster.Choose(Site::kMultiRecvOwnEntry, receive.promise, 2) != 0;
      if (!released_apart) entry.flags |= FI_MULTI_RECV;
    }
  }
  if (receive.promise.context != &receiver &&
      receiver.facts.bindings().rx_selective) {
    receive.promise.wants_entry = (receive.flags & FI_COMPLETION) != 0;
  }
  const Outlet outlet{receiver, match.peer->fenced || receiver.keeps_rx_order,
                      ends && !released_apart && !receive.cancelled};
  const fi_addr_t source = SourceOf(receiver, *match.peer);
  const bool truncated =
      match.bytes < message.bytes && !message.Has(Header::kFromWrite);
  const bool doubtful = match.error != 0 || truncated ||
                        ((receiver.caps & FI_SOURCE_ERR) != 0 &&
                         !message.Has(Header::kFromWrite));
  if (!doubtful || !ReportFailure(match, message, outlet, {entry, source}))
      [[likely]] {
    Succeed(receive.promise, outlet, entry, source);
  }
  if (ends) {
    if (released_apart) ReportRelease(receive, receiver);
    if (receive.cancelled) return EndCancelled(receive, receiver);
    receiver.world.receives.Return(receive);
  }
  if (truncated && receiver.world.profile.truncation_disconnects) [[unlikely]] {
    receiver.port->DisconnectSoon(*match.peer);
  }
}

void Release(Port& port, Delivery& delivery) {
  List<Delivery>& deliveries = delivery.match.peer->deliveries;
  deliveries.erase(deliveries.iterator_to(delivery));
  --delivery.match.receive->deliveries;
  Complete(delivery.match, delivery.header);
  delivery.match.receive = nullptr;
  port.world.deliveries.Return(delivery);
}

// Ends it with no entry.
void Drop(World& world, Delivery& delivery) {
  List<Delivery>& deliveries = delivery.match.peer->deliveries;
  deliveries.erase(deliveries.iterator_to(delivery));
  Receive& receive = *std::exchange(delivery.match.receive, nullptr);
  world.deliveries.Return(delivery);
  if (--receive.deliveries == 0 && !receive.posted)
    world.receives.Return(receive);
}

void ReleaseFinished(Port& port, Peer& peer) {
  while (!peer.deliveries.empty() && peer.deliveries.front().finished)
    Release(port, peer.deliveries.front());
}

// Completes it, as soon as its turn has come.
void Finish(Port& port, Delivery& delivery) {
  delivery.finished = true;
  if (!delivery.match.receiver->keeps_rx_order) return Release(port, delivery);
  ReleaseFinished(port, *delivery.match.peer);
}

[[gnu::noinline]] void Postpone(Match match, const Header& message) {
  Port& port = *match.receiver->port;
  Peer& peer = *match.peer;
  Delivery& delivery = port.world.deliveries.Take();
  delivery.match = match;
  delivery.header = message;
  delivery.finished = false;
  peer.deliveries.push_back(delivery);
  ++match.receive->deliveries;
  if (message.type != Type::kOffer) return Finish(port, delivery);
  if (port.FindRoute(peer) != 0 && !peer.leaving &&
      port.world.dead_peer() != Reaction::kSilence) {
    delivery.match.error = port.world.profile.dead_peer_errno;
    return Finish(port, delivery);
  }
  Header pull = ReplyTo(message, Type::kPull);
  pull.delivery = delivery.handle();
  pull.bytes = match.bytes;
  port.Emit(peer, pull);
}

[[gnu::noinline]] bool FillPrefix(const Receive& receive, size_t prefix) {
  const iovec& first = *receive.iov.data();
  return receive.used + prefix > first.iov_len ||
         Fill(static_cast<char*>(first.iov_base) + receive.used, prefix);
}

// False if the receive's memory, or a lent message's, is gone.
bool Place(const Match& match, size_t prefix, const Header& message,
           const wire::Payload& payload) {
  const Receive& receive = *match.receive;
  return !receive.unbacked &&
         match.receiver->world.MayAccess(receive.promise.id.ticket) &&
         (prefix == 0 || FillPrefix(receive, prefix)) &&
         (message.type != Type::kSend ||
          wire::TryCopy(receive.iov.data(), match.offset,
                        payload.Part(0, match.bytes)));
}

}  // namespace

fi_addr_t LookUpSource(const Context& receiver, const Peer& peer) {
  return receiver.av() != nullptr ? receiver.av()->SourceFor(peer.location)
                                  : FI_ADDR_NOTAVAIL;
}

bool Deliver(Context& receiver, Peer& peer, Receive& receive,
             const Header& message, const wire::Payload& payload) {
  RecordMatch(receive.promise, message);
  Match match{&receive, &receiver, &peer, receive.used};
  if (!message.Has(Header::kFromWrite)) [[likely]] {
    const size_t prefix = receiver.limits.prefix_bytes;
    match.offset = std::min(receive.bytes, receive.used + prefix);
    match.bytes = std::min<size_t>(message.bytes, receive.bytes - match.offset);
    if (match.bytes < message.bytes) [[unlikely]]
      ReportTruncation(match, message);
    if (match.offset + match.bytes != receive.used &&
        !Place(match, prefix, message, payload)) [[unlikely]] {
      match.error = FI_EFAULT;
      match.bytes = 0;
    }
  }
  const bool takes_more = IsMulti(receive) && Consume(receive, match);
  if (!takes_more) Unpost(receive);
  if (message.Has(Header::kTakesRoom)) FreeRoom(*receiver.port, peer, message);
  if (message.type == Type::kOffer ||
      (!peer.deliveries.empty() && receiver.keeps_rx_order)) {
    Postpone(match, message);
  } else {
    Complete(match, message);
  }
  return takes_more;
}

void GiveRoomBack(Port& port, Peer& peer) {
  const Port::Turn turn(port);
  const Peer::Room freed = std::exchange(peer.freed, {});
  port.Emit(peer, {.type = Type::kCredit,
                   .bytes = freed.bytes,
                   .messages = freed.messages});
}

void EndCancelled(Receive& receive, const Context& outlet) {
  const uint64_t flags =
      api::CapsFor(receive.promise.kind) | (receive.flags & FI_MULTI_RECV);
  Fail(receive.promise, {outlet},
       {{.entry = {.flags = flags, .tag = receive.pattern.tag},
         .source = FI_ADDR_NOTAVAIL},
        FI_ECANCELED});
  outlet.world.receives.Return(receive);
}

void OnData(Port& port, Peer& peer, const Header& header,
            const wire::Payload& payload) {
  Delivery* delivery = port.world.deliveries.Find(header.delivery);
  if (delivery == nullptr || delivery->match.peer != &peer ||
      delivery->finished) {
    if (header.error == 0 && !header.Has(Header::kMoreFragments)) {
      Acknowledge(port, peer, header, FI_ECANCELED);
    }
    return;
  }
  Match& match = delivery->match;
  if (match.error == 0) match.error = header.error;
  if (match.error == 0 && payload.bytes != 0 &&
      (!port.world.MayAccess(match.receive->promise.id.ticket) ||
       !wire::TryCopy(match.receive->iov.data(), match.offset + header.offset,
                      payload))) {
    match.error = FI_EFAULT;
  }
  if (header.Has(Header::kMoreFragments))
    return port.world.NoteActivity(port.rank);
  if (header.error == 0) Acknowledge(port, peer, delivery->header);
  Finish(port, *delivery);
}

void FailDeliveries(Port& port, Peer& peer, int error) {
  while (!peer.deliveries.empty()) {
    Delivery& delivery = peer.deliveries.front();
    if (!delivery.finished) delivery.match.error = error;
    Release(port, delivery);
  }
}

void DropDeliveries(Context& context) {
  for (const auto& peer : context.port->peers()) {
    for (auto next = peer->deliveries.begin();
         next != peer->deliveries.end();) {
      Delivery& delivery = *next++;
      Receive& receive = *delivery.match.receive;
      if (delivery.match.receiver != &context) continue;
      if (receive.promise.context != &context && !context.rank.crashed) {
        // A shared receive outlives this endpoint, and is owed its entry.
        delivery.match.error = FI_ECANCELED;
        Release(*context.port, delivery);
        continue;
      }
      Drop(context.world, delivery);
    }
  }
}

void DropDeliveriesElsewhere(Context& poster) {
  std::vector<Match> dropped;
  poster.world.deliveries.ForEach([&](Delivery& delivery) {
    const Receive* receive = delivery.match.receive;
    if (receive == nullptr || receive->promise.context != &poster) return;
    dropped.push_back(delivery.match);
    Drop(poster.world, delivery);
  });
  if (poster.rank.crashed) return;
  for (const Match& match : dropped)
    ReleaseFinished(*match.receiver->port, *match.peer);
}

}  // namespace fisim::engine
