// How a transmit is planned, and what holds it back from starting.

#include "sim/engine/transmit.h"

#include <algorithm>

#include "sim/engine/address_table.h"
#include "sim/engine/connection.h"
#include "sim/engine/overtaking.h"
#include "sim/engine/promise.h"

namespace fisim::engine {
namespace {

using api::Kind;
using api::Stage;
using choice::Effect;
using choice::Site;
using wire::Header;
using wire::Type;

constexpr uint32_t kLongestDelay = 8;  // In progress calls.
// A reordered operation that nothing follows goes on after this.
constexpr absl::Duration kLongestReorder = absl::Milliseconds(10);
constexpr uint64_t kNeedsTarget =
    FI_DELIVERY_COMPLETE | FI_COMMIT_COMPLETE | FI_MATCH_COMPLETE;

void CopyData(Transmit& transmit) {
  if (!std::exchange(transmit.copied, true)) {
    transmit.payload = transmit.storage.Keep(transmit.payload);
  }
  transmit.loan.ticket = api::Ticket::kNone;
}

void PlanSend(Transmit& transmit, const api::Operation& operation) {
  const Context& context = *transmit.promise.context;
  const Profile& profile = context.world.profile;
  Header& header = transmit.header;
  transmit.payload = {transmit.iov.data(), operation.local.bytes - header.bytes,
                      header.bytes};
  transmit.iov.Assign(operation.local.iov);
  // A datagram completes whether or not anybody takes it.
  if (context.attributes().ep.type == FI_EP_DGRAM) {
    transmit.completes_early = true;
    if (context.Choose(Site::kDropDatagram, transmit.promise, 2) != 0)
      header.flags |= Header::kDroppable;
    return;
  }
  const bool short_enough = header.bytes <= profile.eager_limit;
  if (!short_enough && profile.buffers_within_process &&
      (operation.flags & FI_MATCH_COMPLETE) == 0 &&
      context.port->SharesRankWith(*transmit.peer) &&
      context.Choose(Site::kRendezvous, transmit.promise, 2) == 0) {
    return;
  }
  transmit.out_of_room =
      short_enough && !HasRoom(profile, *transmit.peer, header.bytes);
  // An inject has no completion to wait for, so its sender may never poll
  // again.
  const bool waits =
      !api::IsInjectCall(operation.call) &&
      (!short_enough || (operation.flags & FI_MATCH_COMPLETE) != 0 ||
       context.Choose(Site::kRendezvous, transmit.promise, 2) != 0);
  if (waits || transmit.out_of_room) {
    header.type = Type::kOffer;
  } else {
    TakeRoom(*transmit.peer, header);
    transmit.completes_early = (operation.flags & kNeedsTarget) == 0;
  }
}

// Each part's payload is its operands, then its values to compare with.
void PlanAtomic(Transmit& transmit, const api::Operation& operation) {
  const api::Atomic& atomic = *operation.atomic;
  Header& header = transmit.header;
  header.bytes = 0;
  for (const fi_rma_iov& part : operation.remote) header.bytes += part.len;
  std::byte* next = transmit.storage.Resize(AtomicPayloadBytes(header));
  size_t offset = 0;
  for (const fi_rma_iov& part : operation.remote) {
    if (atomic.op == FI_ATOMIC_READ) break;
    wire::Copy(next, {operation.local.iov.data(), offset, part.len});
    next += part.len;
    if (operation.kind == Kind::kCompareAtomic) {
      wire::Copy(next, {atomic.compare.iov.data(), offset, part.len});
      next += part.len;
    }
    offset += part.len;
  }
  transmit.payload = transmit.storage.View();
  transmit.copied = true;
  transmit.loan.ticket = api::Ticket::kNone;
  if (operation.kind != Kind::kAtomic) transmit.iov.Assign(atomic.result.iov);
}

void PlanRemoteAccess(Transmit& transmit, const api::Operation& operation) {
  const Context& context = *transmit.promise.context;
  Header& header = transmit.header;
  transmit.remote[0] = {};
  for (const fi_rma_iov& part : operation.remote)
    transmit.remote[transmit.remote_count++] = part;
  transmit.remote_count = std::max<uint8_t>(transmit.remote_count, 1);
  if (operation.atomic != nullptr) {
    PlanAtomic(transmit, operation);
  } else {
    transmit.iov.Assign(operation.local.iov);
    const bool writes = operation.kind == Kind::kWrite;
    transmit.payload = {transmit.iov.data(), 0, writes ? header.bytes : 0};
  }
  transmit.completes_early =
      (header.lanes & wire::kReadLanes) == 0 && transmit.remote_count == 1 &&
      (operation.flags & kNeedsTarget) == 0 &&
      ((operation.kind == Kind::kWrite &&
        header.bytes < context.world.profile.early_write_limit) ||
       context.Choose(Site::kCompleteEarly, transmit.promise, 2) != 0);
}

// fi_endpoint(3), Max RMA Ordered Size: the lanes whose data a longer access
// may overtake, whatever msg_order says.
uint8_t UnorderedLanes(const fi_ep_attr& ep, const Header& header) {
  const bool writes = (header.lanes & wire::kWriteLanes) != 0;
  const bool reads = (header.lanes & wire::kReadLanes) != 0;
  uint8_t lanes = 0;
  if ((writes && header.bytes > ep.max_order_waw_size) ||
      (reads && header.bytes > ep.max_order_raw_size)) {
    lanes |= wire::kWriteLanes;
  }
  if (writes && header.bytes > ep.max_order_war_size) lanes |= wire::kReadLanes;
  return lanes;
}

void TakeChoices(Transmit& transmit, const api::Operation& operation) {
  Context& context = *transmit.promise.context;
  const auto choose = [&](Site site, uint32_t n) {
    return static_cast<uint8_t>(context.Choose(site, transmit.promise, n));
  };
  Header& header = transmit.header;
  // An entry at the target is no data, so it keeps its place.
  if ((operation.flags & (FI_FENCE | FI_REMOTE_CQ_DATA)) == 0)
    header.follows &= ~UnorderedLanes(context.attributes().ep, header);
  header.delay = choose(Site::kDelayArrival, kLongestDelay + 1);
  if (!transmit.completes_early)
    header.reply_delay = choose(Site::kDelayReply, kLongestDelay + 1);
  // Its sender may close, or stop polling, as soon as an inject has returned.
  // Only a profile says that this can lose it.
  if (!api::IsInjectCall(operation.call) ||
      context.world.profile.injects_wait_for_progress) {
    transmit.steps = choose(Site::kDeferStart, kLongestDelay + 1);
  }
  if (header.type == Type::kWrite && header.bytes > 1 &&
      choose(Site::kBytesBackwards, 2) != 0) {
    header.flags |= Header::kEndFirst;
  }
  if ((operation.flags & FI_MORE) != 0 && choose(Site::kHoldForMore, 2) != 0) {
    transmit.held_for_more = context.holds_for_more = true;
  }
}

void Afflict(Transmit& transmit, const choice::Fault& fault) {
  transmit.fault = fault;
  World& world = transmit.promise.context->world;
  switch (fault.effect) {
    case Effect::kDropCompletion:
      transmit.promise.lost = true;
      break;
    case Effect::kCorrupt:
      if (transmit.payload.bytes == 0) break;
      CopyData(transmit);
      transmit.storage.data()[transmit.payload.bytes / 2] ^= std::byte{1};
      break;
    case Effect::kDelay:
      transmit.not_before = world.Now() + fault.delay;
      break;
    case Effect::kReorder:
      transmit.not_before = world.Now() + kLongestReorder;
      break;
    default:
      break;
  }
}

bool LacksListener(Port& port, Peer& peer) {
  return !peer.route && port.facts.attributes().ep.type != FI_EP_DGRAM &&
         port.FindRoute(peer) != 0;
}

// Why it cannot start yet, its place among the others apart.
std::optional<Stage> HeldBy(Port& port, Transmit& transmit) {
  World& world = port.world;
  if (Suffers(transmit, Effect::kHold) &&
      world.faults.Holding(transmit.fault->rule, world.Now())) {
    world.Stall(port, absl::InfiniteDuration());
    return Stage::kHeldByFault;
  }
  if ((Suffers(transmit, Effect::kDelay) ||
       Suffers(transmit, Effect::kReorder)) &&
      world.Now() < transmit.not_before) {
    world.Stall(port, transmit.not_before);
    return Stage::kHeldByFault;
  }
  if (LacksListener(port, *transmit.peer)) {
    world.Stall(port, absl::InfiniteDuration());
    return Stage::kPeerGone;
  }
  if (transmit.held_for_more) return Stage::kAwaitingMore;
  if (transmit.steps != 0) return Stage::kAwaitingProgress;
  if (transmit.header.Has(Header::kFenced) &&
      &transmit.peer->transmits.front() != &transmit) {
    return Stage::kBehindEarlier;
  }
  return std::nullopt;
}

// Lets go of the operations that a fault has kept for this one to pass.
void ReleasePassed(Port& port, const Transmit& passing) {
  for (Transmit& earlier : passing.peer->transmits) {
    if (&earlier == &passing) return;
    if (!earlier.started && Suffers(earlier, Effect::kReorder)) {
      earlier.not_before = absl::ZeroDuration();
      port.RecheckWaiting();
    }
  }
}

void Plan(Context& context, const api::Operation& operation, const Work* work,
          Peer& peer, const std::optional<choice::Fault>& fault) {
  Port& port = *context.port;
  World& world = context.world;
  Transmit& transmit = Track(Accept(context, operation, work), peer);
  FillHeader(context, operation, transmit.header);
  transmit.header.transmit = transmit.handle();
  if (api::IsSend(operation.kind)) {
    PlanSend(transmit, operation);
  } else {
    PlanRemoteAccess(transmit, operation);
  }
  const bool injected = (operation.flags & FI_INJECT) != 0;
  if (injected && transmit.payload.bytes != 0) CopyData(transmit);
  if ((operation.flags & FI_FENCE) != 0) {
    peer.fenced = true;
    transmit.header.flags |= Header::kFenced;
    transmit.header.lanes |= wire::kBarrierLane;
    transmit.header.follows = wire::kAllLanes;
  }
  if (!world.chooser.calm()) TakeChoices(transmit, operation);
  if (injected && world.profile.injects_wait_for_progress) {
    transmit.steps = std::max<uint8_t>(transmit.steps, 1);
  }
  if (fault) Afflict(transmit, *fault);
  if (Suffers(transmit, Effect::kBreak)) {
    Finish(transmit, fault->error);
    return Disconnect(port, peer);
  }

  if (peer.waiting == 0 && !HeldBy(port, transmit))
    return Launch(port, transmit);
  transmit.started = false;
  transmit.stage = Stage::kBehindEarlier;
  ++peer.waiting;
  port.waiting.push_back(transmit);
  port.RecheckWaiting();
}

}  // namespace

bool StartTransmit(Context& context, const api::Operation& operation,
                   const Work* work, Peer& peer,
                   const std::optional<choice::Fault>& fault) {
  if (api::IsInjectCall(operation.call) && context.world.faults.empty() &&
      !context.port->HasRoomFor(peer, operation.local.bytes) &&
      !context.HasPromisedRoom(operation.kind)) {
    return false;
  }
  Plan(context, operation, work, peer, fault);
  return true;
}

void Doom(const Promise& promise, const api::Operation& operation, Peer& peer,
          int error) {
  Transmit& transmit = Track(promise, peer);
  FillHeader(*promise.context, operation, transmit.header);
  transmit.stage = Stage::kPeerGone;
  if (error != 0) Finish(transmit, error);
}

bool StartWaiting(Port& port, bool step) {
  const uint64_t pass = port.world.NextPass();
  bool again = false;
  // Those to peers that a fence holds up. Once that is all, none can start.
  size_t fenced_in = 0;
  for (auto next = port.waiting.begin();
       next != port.waiting.end() && fenced_in != port.waiting.size();) {
    Transmit& transmit = *next;
    Peer& peer = *transmit.peer;
    if (step && transmit.steps != 0) --transmit.steps;
    again |= transmit.steps != 0;
    std::optional<Stage> held = HeldBy(port, transmit);
    if (!held && (transmit.header.follows & peer.BlockedLanes(pass)) != 0) {
      held = Stage::kBehindEarlier;
    }
    if (held) {
      transmit.stage = *held;
      if (!Suffers(transmit, Effect::kReorder)) {
        const uint8_t fresh = transmit.header.lanes & ~peer.BlockedLanes(pass);
        if ((fresh & wire::kBarrierLane) != 0) fenced_in += peer.waiting;
        peer.Block(pass, fresh);
      }
      ++next;
      continue;
    }
    NoteEarlyStart(port, transmit);
    next = port.waiting.erase(next);
    --peer.waiting;
    if ((peer.BlockedLanes(pass) & transmit.header.lanes & wire::kSendLane) !=
        0)
      transmit.header.flags |= Header::kPassed;
    transmit.started = true;
    if (!port.world.faults.empty()) ReleasePassed(port, transmit);
    port.world.NoteActivity(port.rank);
    if (transmit.payload.bytes == 0 || transmit.header.type == Type::kOffer ||
        port.world.MayAccess(transmit.loan.ticket)) {
      Launch(port, transmit);
    } else {
      Finish(transmit, FI_EFAULT);
    }
  }
  return again;
}

void EndMoreRun(Context& context) {
  context.holds_for_more = false;
  const Port::Turn turn(*context.port);
  for (Transmit& transmit : context.port->waiting) {
    if (transmit.promise.context == &context) transmit.held_for_more = false;
  }
  context.port->RecheckWaiting();
}

}  // namespace fisim::engine
