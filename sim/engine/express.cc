#include "sim/engine/express.h"

#include "sim/api/guard.h"
#include "sim/engine/address_table.h"
#include "sim/engine/delivery.h"
#include "sim/engine/post.h"
#include "sim/engine/promise.h"
#include "sim/engine/receive.h"
#include "sim/engine/region_table.h"
#include "sim/engine/target.h"
#include "sim/engine/transmit.h"

namespace fisim::engine {
namespace {

// Succeed, for a context whose lane is open.
[[gnu::always_inline]] inline void AddEntry(CompletionQueue& queue,
                                            api::OperationId id,
                                            const fi_cq_tagged_entry& entry) {
  api::Completion* completion = queue.Add();
  if (completion == nullptr) [[unlikely]]
    return queue.world().NoteSilentEnd(id.ticket);
  completion->entry.op_context = entry.op_context;
  completion->entry.flags = entry.flags;
  completion->entry.len = entry.len;
  completion->entry.buf = nullptr;
  completion->entry.data = entry.data;
  completion->entry.tag = entry.tag;
  completion->source = FI_ADDR_NOTAVAIL;
  completion->id = id;
}

// The peer of a transmit that has room, and an open way with nothing ahead.
[[gnu::always_inline]] inline Peer* OpenWay(Context& context,
                                            const api::Operation& operation,
                                            uint64_t polls) {
  const api::EndpointAttributes& attributes = context.attributes();
  const size_t limit =
      (operation.flags & FI_INJECT) != 0 ? attributes.tx.inject_size : SIZE_MAX;
  if (operation.local.bytes > std::min(limit, context.express_bytes) ||
      context.tx->Used(polls) >= context.tx->size() ||
      context.tx_cq->Refuses() || !api::EndsAreThere(operation.local.iov[0]))
      [[unlikely]] {
    return nullptr;
  }
  Peer* peer = context.port->Addressee(operation.peer);
  if (peer == nullptr || !peer->Ready() || peer->waiting != 0 ||
      !peer->outbox.empty()) [[unlikely]]
    return nullptr;
  return peer;
}

}  // namespace

void OpenExpressLanes(Context& context) {
  const World& world = context.world;
  const Profile& profile = world.profile;
  const api::EndpointAttributes& attributes = context.attributes();
  context.express_kinds = 0;
  context.express_target = false;
  context.express_bytes =
      std::min({profile.eager_limit, attributes.ep.max_msg_size,
                wire::Wire::kFragmentBytes});
  if (!world.chooser.calm() || world.sequencer != nullptr ||
      context.port == nullptr || context.needs_descriptors ||
      context.context_bytes != 0 || attributes.ep.msg_prefix_size != 0 ||
      profile.quirks != Quirks{} || profile.injects_wait_for_progress) {
    return;
  }
  const api::Role role = context.facts.role();
  const bool transmits = role != api::Role::kRxContext &&
                         context.tx_cq != nullptr && !KeepsOrder(context);
  const bool receives =
      role != api::Role::kTxContext && context.rx_cq != nullptr &&
      context.rx == &context.own_rx && !KeepsReceiveOrder(context) &&
      (attributes.caps & (FI_SOURCE | FI_SOURCE_ERR)) == 0;
  for (const api::Kind kind :
       {api::Kind::kSend, api::Kind::kTaggedSend, api::Kind::kRecv,
        api::Kind::kTaggedRecv, api::Kind::kWrite, api::Kind::kRead,
        api::Kind::kAtomic, api::Kind::kFetchAtomic}) {
    if ((api::IsReceive(kind) ? receives : transmits) &&
        (attributes.caps & api::CapsFor(kind)) == api::CapsFor(kind) &&
        (!api::IsMessage(kind) ||
         context.CounterFor(api::CountedAs(kind)) == nullptr) &&
        (kind != api::Kind::kWrite || profile.early_write_limit == 0)) {
      context.express_kinds |= 1U << static_cast<int>(kind);
    }
  }
  context.express_target =
      receives && (attributes.mode & FI_RX_CQ_DATA) == 0 &&
      (attributes.caps & (FI_RMA | FI_REMOTE_WRITE)) ==
          (FI_RMA | FI_REMOTE_WRITE) &&
      context.CounterFor(api::Counted::kRemoteWrite) == nullptr;
}

[[gnu::flatten, gnu::hot, gnu::noinline]] bool ReceiveExpress(
    Context& context, const api::Operation& operation) {
  RxQueue& queue = context.own_rx;
  if (queue.depth.used >= queue.depth.size || context.rx_cq->Refuses() ||
      !queue.For(api::IsTagged(operation.kind)).unexpected.messages().empty())
      [[unlikely]] {
    return false;
  }
  const std::optional<wire::Location> source = SourceWanted(context, operation);
  if (!source) [[unlikely]]
    return false;
  Enter(Accept(context, operation, nullptr), operation,
        PatternOf(context, operation, *source));
  context.world.NoteActivity(context.rank);
  return true;
}

[[gnu::flatten, gnu::hot, gnu::noinline]] bool SendExpress(
    Context& context, const api::Operation& operation) {
  const uint64_t polls = context.polls();
  const size_t bytes = operation.local.bytes;
  Peer* peer = OpenWay(context, operation, polls);
  if (peer == nullptr || !HasRoom(context.world.profile, *peer, bytes) ||
      !api::IsSend(operation.kind) ||
      peer->location == context.port->location()) [[unlikely]] {
    return false;
  }
  wire::Header& header = context.express_header;
  FillHeader(context, operation, header);
  TakeRoom(*peer, header);
  if (!context.port->TryEmit(
          *peer, header, {operation.local.iov.data(), 0, bytes})) [[unlikely]] {
    ReturnRoom(*peer, {1, bytes});
    return false;
  }
  context.tx->Enter(polls);
  LeaveQueue(context, polls);
  const Promise promise = Accept(context, operation, nullptr);
  if (promise.wants_entry) {
    AddEntry(*context.tx_cq, promise.id,
             {.op_context = promise.op_context,
              .flags = api::CapsFor(promise.kind)});
  } else {
    EndSilently(promise, 0);
  }
  return true;
}

[[gnu::flatten, gnu::hot, gnu::noinline]] bool AccessExpress(
    Context& context, const api::Operation& operation) {
  const size_t bytes = operation.local.bytes;
  const size_t sent = operation.kind == api::Kind::kRead ? 0 : bytes;
  const api::Atomic* atomic = operation.atomic;
  if (operation.remote.size() != 1 || operation.remote[0].len != bytes ||
      sent >= kShortestLoan ||
      (atomic != nullptr && (atomic->op == FI_ATOMIC_READ ||
                             ValidateAtomic(context, operation, bytes) != 0)))
      [[unlikely]] {
    return false;
  }
  Peer* peer = OpenWay(context, operation, context.polls());
  if (peer == nullptr) [[unlikely]]
    return false;
  Port& port = *context.port;
  if (api::IsInjectCall(operation.call) && !port.HasRoomFor(*peer, bytes))
      [[unlikely]]
    return false;
  const Port::Turn turn(port);
  Transmit& transmit = Track(Accept(context, operation, nullptr), *peer);
  wire::Header& header = transmit.header;
  FillHeader(context, operation, header);
  header.flags |= wire::Header::kWantsAck;
  header.transmit = transmit.handle();
  header.key = operation.remote[0].key;
  header.address = operation.remote[0].addr;
  transmit.replies = 1;
  if (operation.kind != api::Kind::kWrite) {
    transmit.iov.Assign(
        (atomic != nullptr ? atomic->result : operation.local).iov);
  }
  const wire::Payload payload{operation.local.iov.data(), 0, sent};
  if (!port.TryEmit(*peer, header, payload)) [[unlikely]]
    port.Postpone(*peer, header, payload);
  context.world.NoteActivity(context.rank);
  return true;
}

[[gnu::flatten, gnu::hot, gnu::noinline]] bool MessageExpress(
    Port& port, Peer& peer, const wire::Header& header,
    const wire::Payload& payload) {
  using wire::Header;
  constexpr uint16_t kPlainFlags =
      Header::kTagged | Header::kHasData | Header::kTakesRoom;
  Context& receiver = *port.Receiver(header.rx_context);
  const bool tagged = header.Has(Header::kTagged);
  if ((header.flags & ~kPlainFlags) != 0 || !header.Has(Header::kTakesRoom) ||
      peer.ignored ||
      !receiver.IsExpress(tagged ? api::Kind::kTaggedRecv : api::Kind::kRecv))
      [[unlikely]] {
    return false;
  }
  Receive* receive = receiver.own_rx.For(tagged).posted.Find(header);
  if (receive == nullptr || !receive->plain || payload.bytes > receive->bytes)
      [[unlikely]]
    return false;

  World& world = port.world;
  const Promise& promise = receive->promise;
  if (!world.MayAccess(promise.id.ticket) ||
      !wire::TryCopy(receive->iov.data(), 0, payload)) [[unlikely]] {
    receive->plain = false;
    receive->unbacked = true;
    return false;
  }
  RecordMatch(promise, header);
  Unpost(*receive);
  fi_cq_tagged_entry entry = EntryFor(header);
  entry.op_context = promise.op_context;
  AddEntry(*receiver.rx_cq, promise.id, entry);
  world.receives.Return(*receive);
  FreeRoom(port, peer, header);
  return true;
}

[[gnu::flatten, gnu::hot, gnu::noinline]] bool WrittenExpress(
    Port& port, Peer& peer, const wire::Header& header,
    const wire::Payload& payload) {
  using wire::Header;
  constexpr uint16_t kPlainFlags =
      Header::kHasData | Header::kWantsAck | Header::kRmaEvent;
  Context& receiver = *port.Receiver(header.rx_context);
  if ((header.flags & ~kPlainFlags) != 0 || header.part_offset != 0 ||
      header.offset != 0 || peer.ignored || !receiver.express_target)
      [[unlikely]] {
    return false;
  }
  const Region* region = Allowed(port, header);
  if (region == nullptr || region->write_counter != nullptr) [[unlikely]]
    return false;
  const wire::Payload memory = MemoryOf(*region, header);
  if (!MayTouch(receiver, peer, *region, header)) [[unlikely]]
    return true;
  if (!wire::TryCopy(memory.iov, memory.offset, payload)) [[unlikely]] {
    FailForMemory(port, peer, header);
    return true;
  }
  RecordAccess(receiver, header, 0);
  port.world.NoteActivity(port.rank);
  if (header.Has(Header::kHasData)) {
    ++receiver.remote_entries;
    AddEntry(*receiver.rx_cq, {receiver.facts.id()},
             {.flags = FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA,
              .len = header.bytes,
              .data = header.data});
  }
  if (header.Has(Header::kWantsAck)) Acknowledge(port, peer, header);
  return true;
}

[[gnu::flatten, gnu::hot, gnu::noinline]] bool AckExpress(
    Port& port, Peer& peer, const wire::Header& header) {
  Transmit* transmit = AwaitingReply(port.world, peer, header);
  if (transmit == nullptr || header.error != 0 || transmit->replies != 1 ||
      transmit->error != 0 || peer.waiting != 0) [[unlikely]] {
    return false;
  }
  const Promise& promise = transmit->promise;
  if (!promise.context->IsExpress(promise.kind) ||
      promise.work_counter != nullptr) [[unlikely]] {
    return false;
  }
  CompleteTransmit(promise, peer, 0);
  Release(*transmit);
  return true;
}

}  // namespace fisim::engine
