#include "sim/engine/post.h"

#include <algorithm>

#include "sim/api/guard.h"
#include "sim/engine/address_table.h"
#include "sim/engine/connection.h"
#include "sim/engine/port.h"
#include "sim/engine/promise.h"
#include "sim/engine/receive.h"
#include "sim/engine/transmit.h"
#include "sim/profile/atomics.h"

namespace fisim::engine {
namespace {

using api::Refusals;
using choice::Effect;

// What is to become of an operation. A later objection replaces an earlier one
// only if it keeps the operation from being accepted.
struct Verdict {
  bool Accepts() const {
    return reaction != Reaction::kRefuse && reaction != Reaction::kErrorReturn;
  }
  void Object(Reaction given, int its_error,
              Refusals::Reason why = Refusals::kNone) {
    const Verdict objection{given, its_error, why};
    if (Accepts() && (reaction == Reaction::kProceed || !objection.Accepts())) {
      *this = objection;
    }
  }
  void Refuse(Refusals::Reason why) { Object(Reaction::kRefuse, 0, why); }

  Reaction reaction = Reaction::kProceed;
  int error = 0;
  Refusals::Reason reason = Refusals::kNone;
};

[[gnu::always_inline]] inline int ValidateTransmit(
    const Context& context, const api::Operation& operation) {
  const api::EndpointAttributes& attributes = context.attributes();
  if (operation.local.iov.size() > attributes.tx.iov_limit) return -FI_EINVAL;
  size_t bytes = operation.local.bytes;
  if (api::IsSend(operation.kind)) {
    if (bytes < attributes.ep.msg_prefix_size) return -FI_EINVAL;
    bytes -= attributes.ep.msg_prefix_size;
  } else {
    if (operation.remote.size() > attributes.tx.rma_iov_limit)
      return -FI_EINVAL;
    size_t remote_bytes = 0;
    for (const fi_rma_iov& part : operation.remote) {
      if (__builtin_add_overflow(remote_bytes, part.len, &remote_bytes))
        return -FI_EMSGSIZE;
    }
    if (operation.atomic != nullptr) {
      bytes = remote_bytes;
      if (int error = ValidateAtomic(context, operation, bytes)) return error;
    } else if (remote_bytes < bytes && bytes <= attributes.ep.max_msg_size) {
      return -FI_EINVAL;
    }
  }
  if (bytes > attributes.ep.max_msg_size) return -FI_EMSGSIZE;
  if ((operation.flags & FI_INJECT) != 0 && bytes > attributes.tx.inject_size &&
      operation.kind != api::Kind::kRead) {
    return -FI_EMSGSIZE;
  }
  return operation.atomic == nullptr && HasNullSegment(operation.local)
             ? -FI_EINVAL
             : 0;
}

[[gnu::always_inline]] inline int ValidateReceive(
    const Context& context, const api::Operation& operation) {
  // Neither has a use for its buffers.
  if ((operation.flags & FI_PEEK) != 0) return 0;
  if ((operation.flags & FI_DISCARD) != 0)
    return (operation.flags & FI_CLAIM) != 0 ? 0 : -FI_EINVAL;
  const size_t segments = operation.local.iov.size();
  const bool bad = segments > context.attributes().rx.iov_limit ||
                   (segments > 1 && (operation.flags & FI_MULTI_RECV) != 0);
  return bad ? -FI_EINVAL : 0;
}

// Whether what a valid transmit takes its data from is still mapped.
[[gnu::always_inline]] inline bool HasItsSource(
    const api::Operation& operation) {
  const auto there = [](const api::Buffers& buffers) {
    return std::ranges::all_of(
        buffers.iov, [](iovec each) { return api::EndsAreThere(each); });
  };
  const api::Atomic* atomic = operation.atomic;
  if (atomic == nullptr)
    return operation.kind == api::Kind::kRead || there(operation.local);
  return atomic->op == FI_ATOMIC_READ ||
         (there(operation.local) && there(atomic->compare));
}

bool LacksDescriptor(const api::Buffers& buffers) {
  for (size_t i = 0; i < buffers.iov.size(); ++i) {
    if (buffers.iov[i].iov_len != 0 &&
        (buffers.desc == nullptr || buffers.desc[i] == nullptr)) {
      return true;
    }
  }
  return false;
}

bool LacksDescriptor(const api::Operation& operation) {
  const api::Atomic* atomic = operation.atomic;
  if (atomic != nullptr && LacksDescriptor(atomic->result)) return true;
  if ((operation.flags & (FI_INJECT | FI_PEEK | FI_DISCARD)) != 0) return false;
  if (atomic == nullptr) return LacksDescriptor(operation.local);
  return atomic->op != FI_ATOMIC_READ &&
         (LacksDescriptor(operation.local) || LacksDescriptor(atomic->compare));
}

[[gnu::always_inline]] inline void CheckRights(Context& context,
                                               const api::Operation& operation,
                                               Verdict& verdict) {
  const Profile& profile = context.world.profile;
  // The man pages leave open which direction an atomic needs.
  const uint64_t needed =
      api::IsAtomic(operation.kind) ? FI_ATOMIC : api::CapsFor(operation.kind);
  if ((context.attributes().caps & needed) != needed) [[unlikely]] {
    verdict.Object(api::IsMessage(operation.kind) ? profile.msg_outside_caps
                                                  : profile.rma_outside_caps,
                   profile.outside_caps_errno);
  }
  if (context.needs_descriptors && LacksDescriptor(operation)) {
    verdict.Object(profile.missing_descriptor, profile.missing_descriptor_errno,
                   Refusals::kMissingDescriptor);
  }
}

void RefuseForRoom(Context& context, const api::Operation& operation,
                   size_t size, Refusals::Reason reason, Verdict& verdict) {
  if (context.facts.domain()->attributes().resource_mgmt == FI_RM_DISABLED) {
    context.world.Report({.type = api::Incident::kQueueOverrun,
                          .object = context.facts.id(),
                          .call = operation.call,
                          .ticket = operation.id.ticket,
                          .limit = size});
  }
  verdict.Refuse(reason);
}

void CheckContact(Context& context, const api::Operation& operation, Peer& peer,
                  Verdict& verdict) {
  const FirstContact first = context.world.profile.first_contact;
  if (first == FirstContact::kImmediate ||
      context.attributes().ep.type != FI_EP_RDM ||
      context.HasPromisedRoom(operation.kind)) {
    peer.contact = Peer::Contact::kMade;
  } else if (peer.contact == Peer::Contact::kNone) {
    peer.contact = Peer::Contact::kAsked;
    peer.contact_polls = context.polls();
    if (first == FirstContact::kRefuseUntilPeerProgress) {
      const Port::Turn turn(*context.port);
      context.port->Emit(peer, {.type = wire::Type::kHello});
    }
    verdict.Refuse(Refusals::kConnecting);
  } else if (first == FirstContact::kRefuseUntilProgress &&
             (peer.contact_polls != context.polls() ||
              context.port->automatic())) {
    peer.contact = Peer::Contact::kMade;
  } else {
    verdict.Refuse(Refusals::kConnecting);
  }
}

void CheckPeer(Context& context, const api::Operation& operation, Peer& peer,
               Verdict& verdict) {
  Port& port = *context.port;
  World& world = context.world;
  const bool datagram = context.attributes().ep.type == FI_EP_DGRAM;
  // The news of its going must be taken in before anything meets its successor.
  if (peer.leaving) return verdict.Refuse(Refusals::kConnecting);
  const int error = port.FindRoute(peer);
  if (error == 0) {
    if (!world.faults.empty() &&
        port.LinkTo(peer).state == choice::LinkState::kCut) {
      verdict.Object(world.dead_peer(), world.profile.dead_peer_errno,
                     Refusals::kPeerGone);
    } else if (peer.contact != Peer::Contact::kMade) {
      CheckContact(context, operation, peer, verdict);
    }
  } else if (error != FI_EHOSTUNREACH) {
    verdict.Object(Reaction::kErrorReturn, error);
  } else if (peer.gone || port.av == nullptr) {
    if (datagram) return;
    verdict.Object(world.dead_peer(), world.profile.dead_peer_errno,
                   Refusals::kPeerGone);
  } else {
    ReportNoListener(port, peer, *port.av->Lookup(operation.peer),
                     operation.call, operation.id.ticket);
    // A silent provider keeps the operation until somebody listens.
    if (datagram || world.profile.no_listener == Reaction::kSilence) return;
    verdict.Object(world.profile.no_listener, world.profile.dead_peer_errno,
                   Refusals::kNoListener);
  }
}

// Returns the fault that befalls the operation, if it is not carried out here.
std::optional<choice::Fault> Consult(Context& context,
                                     const api::Operation& operation,
                                     Peer* peer, Verdict& verdict) {
  World& world = context.world;
  const uint32_t ordinal = context.NextOrdinal(operation.call);
  if (!context.HasPromisedRoom(operation.kind) &&
      context.Choose(choice::Site::kRefusePost, operation.call, ordinal, 2,
                     context.attempts) != 0) {
    ++context.attempts;
    world.NoteActivity(context.rank);
    verdict.Refuse(Refusals::kChoice);
    return std::nullopt;
  }
  if (world.faults.empty()) return std::nullopt;
  std::optional<choice::Fault> fault = world.faults.OnAttempt(
      {.call = operation.call,
       .rank = context.rank.name,
       .object = context.facts.name(),
       .peer = peer != nullptr ? absl::string_view(context.port->NameOf(*peer))
                               : "",
       .actor = world.chooser.Actor(context.facts.name()),
       .ordinal = ordinal,
       .attempt = context.attempts,
       .tag = api::IsTagged(operation.kind) ? std::optional(operation.tag)
                                            : std::nullopt,
       .bytes = operation.local.bytes,
       .now = world.Now()});
  if (!fault) return fault;
  world.recorder().Record({.type = trace::Event::kFault,
                           .call = operation.call,
                           .object = operation.id.endpoint,
                           .number = operation.id.number,
                           .tag = static_cast<uint64_t>(fault->rule)});
  switch (fault->effect) {
    case Effect::kRefuse:
      verdict.Refuse(Refusals::kFault);
      break;
    case Effect::kFailCall:
      verdict.Object(Reaction::kErrorReturn, fault->error);
      break;
    case Effect::kCrash:
      world.CrashSoon(context.rank);
      verdict.Object(Reaction::kErrorReturn, FI_EIO);
      break;
    case Effect::kFail:
      verdict.Object(Reaction::kErrorEntry, fault->error);
      break;
    case Effect::kOverrunCq:
      if (CompletionQueue* queue =
              api::IsReceive(operation.kind) ? context.rx_cq : context.tx_cq) {
        queue->Overrun();
      }
      break;
    default:
      break;
  }
  if (!verdict.Accepts()) ++context.attempts;
  context.refusals.rule = fault->rule;
  return fault;
}

ssize_t TurnDown(Context& context, const api::Operation& operation, Peer* peer,
                 const Verdict& verdict) {
  if (context.holds_for_more) EndMoreRun(context);
  if (verdict.reaction == Reaction::kErrorReturn) return -verdict.error;
  Context::Refusals& refusals = context.refusals;
  ++refusals.count;
  refusals.reason = verdict.reason;
  refusals.call = operation.call;
  refusals.peer = peer;
  return -FI_EAGAIN;
}

ssize_t PostReceive(Context& context, const api::Operation& operation,
                    const Work* work) {
  if (int error = ValidateReceive(context, operation)) return error;
  World& world = context.world;
  const std::optional<wire::Location> source = SourceWanted(context, operation);
  if (!source) return -FI_EINVAL;

  Verdict verdict;
  CheckRights(context, operation, verdict);
  const api::QueueDepth& depth = context.rx->depth;
  if (depth.used >= depth.size && world.profile.enforce_rx_size &&
      (operation.flags & (FI_CLAIM | FI_PEEK)) == 0) [[unlikely]] {
    RefuseForRoom(context, operation, depth.size, Refusals::kRxFull, verdict);
  } else if (context.rx_cq != nullptr && context.rx_cq->Refuses() &&
             !context.HasPromisedRoom(operation.kind)) [[unlikely]] {
    verdict.Refuse(Refusals::kCqFull);
  }
  std::optional<choice::Fault> fault;
  if (!world.calm() && verdict.Accepts())
    fault = Consult(context, operation, nullptr, verdict);
  if (!verdict.Accepts()) [[unlikely]]
    return TurnDown(context, operation, nullptr, verdict);
  if (verdict.reaction == Reaction::kProceed &&
      (operation.flags & FI_CLAIM) != 0 && !IsClaimValid(context, operation))
      [[unlikely]] {
    return -FI_EINVAL;
  }

  Promise promise = Accept(context, operation, work);
  promise.lost = fault && (fault->effect == Effect::kDrop ||
                           fault->effect == Effect::kDropCompletion);
  if (verdict.reaction == Reaction::kProceed) [[likely]] {
    StartReceive(promise, operation, *source);
  } else if (verdict.reaction == Reaction::kErrorEntry) {
    Fail(promise, operation, verdict.error);
  }
  return 0;
}

int WhyNoAddressee(const Port& port) {
  if (port.connection.listener != nullptr) return -FI_ENOTCONN;
  return port.av != nullptr ? -FI_EINVAL : -FI_ENOAV;
}

ssize_t PostTransmit(Context& context, const api::Operation& operation,
                     const Work* work) {
  int error = ValidateTransmit(context, operation);
  if (error == 0 && !HasItsSource(operation)) [[unlikely]]
    error = -FI_EFAULT;
  Peer* peer = error == 0 ? context.port->Addressee(operation.peer) : nullptr;
  if (peer == nullptr) [[unlikely]] {
    if (error == 0) error = WhyNoAddressee(*context.port);
    return TurnDown(context, operation, nullptr,
                    {Reaction::kErrorReturn, -error});
  }
  World& world = context.world;
  const Profile& profile = world.profile;

  Verdict verdict;
  CheckRights(context, operation, verdict);
  if (profile.quirks.write_data_unimplemented &&
      operation.kind == api::Kind::kWrite &&
      (operation.flags & FI_REMOTE_CQ_DATA) != 0) {
    world.NoteQuirk(context.facts.id(), "write_data_unimplemented");
    verdict.Object(Reaction::kErrorReturn, FI_ENOSYS);
  }
  if (context.tx->Used(context.polls()) >= context.tx->size()) [[unlikely]] {
    if (profile.quirks.full_queue_drops_posts) {
      world.NoteQuirk(context.facts.id(), "full_queue_drops_posts");
      verdict.Object(Reaction::kSilence, 0, Refusals::kTxFull);
    } else if (profile.enforce_tx_size) {
      RefuseForRoom(context, operation, context.tx->size(), Refusals::kTxFull,
                    verdict);
    }
  }
  if (operation.wants_completion && context.tx_cq != nullptr &&
      context.tx_cq->Refuses() && !context.HasPromisedRoom(operation.kind))
      [[unlikely]] {
    verdict.Refuse(Refusals::kCqFull);
  }
  if ((!peer->Ready() || !world.faults.empty()) && verdict.Accepts())
      [[unlikely]] {
    CheckPeer(context, operation, *peer, verdict);
  }
  std::optional<choice::Fault> fault;
  if (!world.calm() && verdict.Accepts())
    fault = Consult(context, operation, peer, verdict);
  if (!verdict.Accepts()) [[unlikely]]
    return TurnDown(context, operation, peer, verdict);

  const Port::Turn turn(*context.port);
  if (verdict.reaction != Reaction::kProceed) [[unlikely]] {
    const Promise promise = Accept(context, operation, work);
    if (verdict.reason == Refusals::kTxFull) return 0;
    Doom(promise, operation, *peer,
         verdict.reaction == Reaction::kErrorEntry ? verdict.error : 0);
  } else if (!StartTransmit(context, operation, work, *peer, fault))
      [[unlikely]] {
    return TurnDown(context, operation, peer,
                    {Reaction::kRefuse, 0, Refusals::kWireFull});
  }
  if (context.holds_for_more && (operation.flags & FI_MORE) == 0)
    EndMoreRun(context);
  world.NoteActivity(context.rank);
  return 0;
}

}  // namespace

int ValidateAtomic(const Context& context, const api::Operation& operation,
                   size_t bytes) {
  const api::Atomic& atomic = *operation.atomic;
  const Profile& profile = context.world.profile;
  const size_t most = profile::MaxAtomicBytes(profile, operation.kind,
                                              atomic.datatype, atomic.op);
  if (most == 0) return -profile.atomics.unsupported_errno;
  if (bytes > most) return -FI_EMSGSIZE;
  const auto unfit = [&](const api::Buffers& buffers) {
    return buffers.bytes < bytes || HasNullSegment(buffers) ||
           buffers.iov.size() > context.attributes().tx.iov_limit;
  };
  const bool bad =
      (atomic.op != FI_ATOMIC_READ && unfit(operation.local)) ||
      (operation.kind != api::Kind::kAtomic && unfit(atomic.result)) ||
      (operation.kind == api::Kind::kCompareAtomic && unfit(atomic.compare));
  return bad ? -FI_EINVAL : 0;
}

int Validate(const Context& context, const api::Operation& operation) {
  if (api::IsReceive(operation.kind))
    return ValidateReceive(context, operation);
  if (int error = ValidateTransmit(context, operation)) return error;
  const bool copied_now =
      (operation.flags & FI_INJECT) != 0 && !operation.deferred;
  return !copied_now || HasItsSource(operation) ? 0 : -FI_EFAULT;
}

ssize_t Post(Context& context, const api::Operation& operation,
             const Work* work) {
  return api::IsReceive(operation.kind)
             ? PostReceive(context, operation, work)
             : PostTransmit(context, operation, work);
}

}  // namespace fisim::engine
