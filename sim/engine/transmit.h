// Sends, RMAs and atomics at their initiator, from acceptance to completion.
// Every call that may send a packet needs a turn on the port.
#ifndef SIM_ENGINE_TRANSMIT_H_
#define SIM_ENGINE_TRANSMIT_H_

#include <algorithm>
#include <cstdint>
#include <optional>

#include "sim/api/operation.h"
#include "sim/choice/faults.h"
#include "sim/engine/address_table.h"
#include "sim/engine/context.h"
#include "sim/engine/port.h"
#include "sim/engine/promise.h"

namespace fisim::engine {

// Shorter data is cheaper to copy than to lend.
inline constexpr size_t kShortestLoan = 256;

constexpr uint8_t LanesOf(api::Kind kind) {
  switch (kind) {
    case api::Kind::kRead:
      return wire::kRmaReadLane;
    case api::Kind::kWrite:
      return wire::kRmaWriteLane;
    case api::Kind::kAtomic:
      return wire::kAtomicWriteLane;
    case api::Kind::kFetchAtomic:
    case api::Kind::kCompareAtomic:
      return wire::kAtomicReadLane | wire::kAtomicWriteLane;
    default:
      return wire::kSendLane;
  }
}

inline bool KeepsOrder(const Context& context) {
  return (context.attributes().tx.comp_order & api::kOrderStrict) != 0;
}

inline bool Suffers(const Transmit& transmit, choice::Effect effect) {
  return transmit.fault && transmit.fault->effect == effect;
}

// The bytes that follow an atomic's header.
inline size_t AtomicPayloadBytes(const wire::Header& header) {
  if (header.op == FI_ATOMIC_READ) return 0;
  return header.op >= FI_CSWAP ? 2 * header.bytes : header.bytes;
}

inline wire::Type RequestFor(api::Kind kind) {
  if (api::IsSend(kind)) return wire::Type::kSend;
  if (api::IsAtomic(kind)) return wire::Type::kAtomic;
  return kind == api::Kind::kRead ? wire::Type::kRead : wire::Type::kWrite;
}

// Sets every field but those of the two ends, in place.
inline void FillHeader(const Context& context, const api::Operation& operation,
                       wire::Header& header) {
  const AddressTable* av = context.port->av;
  header.type = RequestFor(operation.kind);
  header.call = operation.call;
  header.flags = 0;
  header.lanes = LanesOf(operation.kind);
  header.follows = context.follows[static_cast<size_t>(operation.kind)];
  header.delay = header.reply_delay = 0;
  header.number = operation.id.number;
  header.rx_context = av != nullptr ? av->ContextOf(operation.peer) : 0;
  header.error = 0;
  header.tag = header.data = 0;
  header.bytes = operation.local.bytes;
  header.transmit = header.key = header.address = header.offset = 0;
  header.datatype = header.op = 0;
  if (api::IsSend(operation.kind)) {
    header.bytes -= context.attributes().ep.msg_prefix_size;
  } else {
    if ((context.attributes().caps & FI_RMA_EVENT) != 0) {
      header.flags |= wire::Header::kRmaEvent;
    }
    if (const api::Atomic* atomic = operation.atomic) {
      header.datatype = static_cast<uint8_t>(atomic->datatype);
      header.op = static_cast<uint8_t>(atomic->op);
    }
  }
  if (operation.kind == api::Kind::kTaggedSend) {
    header.flags |= wire::Header::kTagged;
    header.tag = operation.tag & context.tag_bits;
  }
  if ((operation.flags & FI_REMOTE_CQ_DATA) != 0 &&
      operation.kind != api::Kind::kRead) {
    header.flags |= wire::Header::kHasData;
    header.data = operation.data & context.data_bits;
  }
}

// Calls `send` with the header and payload of each request, one for each remote
// segment.
template <typename Send>
void ForEachRequest(const Transmit& transmit, Send send) {
  using wire::Header;
  using wire::Type;
  const Header& whole = transmit.header;
  if (transmit.remote_count == 0) {
    return send(
        whole, whole.type == Type::kOffer ? wire::Payload{} : transmit.payload);
  }
  size_t done = 0;
  size_t payload_done = 0;
  for (size_t i = 0; i < transmit.remote_count; ++i) {
    Header header = whole;
    header.key = transmit.remote[i].key;
    header.address = transmit.remote[i].addr;
    header.bytes = std::min<size_t>(transmit.remote[i].len, whole.bytes - done);
    header.part_offset = done;
    if (i != 0) header.follows = wire::kAllLanes;
    if (i + 1 != transmit.remote_count) header.flags |= Header::kMoreParts;
    size_t bytes = header.type == Type::kWrite ? header.bytes : 0;
    if (header.type == Type::kAtomic) bytes = AtomicPayloadBytes(header);
    send(header, transmit.payload.Part(payload_done, bytes));
    done += header.bytes;
    payload_done += bytes;
  }
}

inline bool HasRoom(const Profile& profile, const Peer& peer, size_t bytes) {
  return peer.taken.messages < profile.unexpected_messages &&
         peer.taken.bytes + bytes <= profile.unexpected_bytes;
}

inline void TakeRoom(Peer& peer, wire::Header& header) {
  header.flags |= wire::Header::kTakesRoom;
  ++peer.taken.messages;
  peer.taken.bytes += header.bytes;
}

// The caller gives it its header.
inline Transmit& Track(const Promise& promise, Peer& peer) {
  Context& context = *promise.context;
  Transmit& transmit = context.world.transmits.Take();
  promise.CopyTo(transmit.promise);
  transmit.loan.ticket = promise.id.ticket;
  transmit.peer = &peer;
  transmit.stage = api::Stage::kAwaitingReply;
  transmit.started = true;
  transmit.finished = transmit.held_for_more = transmit.copied = false;
  transmit.completes_early = transmit.out_of_room = false;
  transmit.steps = transmit.remote_count = 0;
  transmit.error = 0;
  transmit.fault.reset();
  peer.transmits.push_back(transmit);
  context.tx->Enter(context.polls());
  return transmit;
}

inline void Release(Transmit& transmit) {
  Peer& peer = *transmit.peer;
  Context& context = *transmit.promise.context;
  peer.transmits.erase(peer.transmits.iterator_to(transmit));
  if (peer.waiting != 0) context.port->RecheckWaiting();
  transmit.storage.Trim();
  context.world.transmits.Return(transmit);
}

inline void ReturnRoom(Peer& peer, Peer::Room room) {
  peer.taken.messages -= std::min(peer.taken.messages, room.messages);
  peer.taken.bytes -= std::min(peer.taken.bytes, room.bytes);
}

// The transmit that a reply is for, or null. A successor at the same address
// may get what was meant for the one before.
inline Transmit* AwaitingReply(const World& world, const Peer& peer,
                               const wire::Header& reply) {
  Transmit* transmit = world.transmits.Find(reply.transmit);
  return transmit != nullptr && transmit->peer == &peer &&
                 !transmit->finished && transmit->header.number == reply.number
             ? transmit
             : nullptr;
}

inline void LeaveQueue(Context& context, uint64_t polls) {
  if (context.port->automatic()) {
    context.tx->LeaveAtOnce();
  } else {
    context.tx->Leave(polls);
  }
}

// Gives up the operation's place in the queue, and reports its end.
inline void CompleteTransmit(const Promise& promise, const Peer& peer,
                             int error) {
  Context& context = *promise.context;
  LeaveQueue(context, context.polls());
  if (error != 0) [[unlikely]]
    return Fail(promise, error);
  Succeed(promise, {context, peer.fenced || KeepsOrder(context)},
          {.flags = api::CapsFor(promise.kind)});
}

// Accepts the operation and sets it going. False, with nothing accepted, for an
// inject that the wire has no room for: it must not depend on later progress.
bool StartTransmit(Context& context, const api::Operation& operation,
                   const Work* work, Peer& peer,
                   const std::optional<choice::Fault>& fault);

// An accepted operation that goes nowhere: it fails with `error`, or with 0
// stays pending for ever.
void Doom(const Promise& promise, const api::Operation& operation, Peer& peer,
          int error);

// Starts the transmits that nothing holds back any more. With `step`, this is a
// progress call. Returns whether any needs another.
bool StartWaiting(Port& port, bool step);
void EndMoreRun(Context& context);

// Sends a transmit's requests.
void Launch(Port& port, Transmit& transmit);
void OnReply(Port& port, Peer& peer, const wire::Header& header,
             const wire::Payload& payload);

// Completes it, as soon as its turn has come.
void Finish(Transmit& transmit, int error);
// Ends every transmit to `peer`: with `error`, or with 0 without a word.
void FailTransmits(Peer& peer, int error);
// Ends the context's transmits with FI_ECANCELED entries, or without a word.
void DropTransmits(Context& context, bool flush = false);
// fi_cancel: whether there was a transmit that may yet be cancelled.
bool CancelTransmit(Context& context, void* op_context);

}  // namespace fisim::engine

#endif  // SIM_ENGINE_TRANSMIT_H_
