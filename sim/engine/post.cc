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

// Whether a segment is there to be read, or only named.
int ValidateBuffers(const api::Buffers& buffers, bool read) {
  for (const iovec& segment : buffers.iov) {
    if (segment.iov_base == nullptr && segment.iov_len != 0) [[unlikely]]
      return -FI_EINVAL;
    if (read && !api::EndsAreThere(segment)) [[unlikely]]
      return -FI_EFAULT;
  }
  return 0;
}

int ValidateLength(const api::Limits& limits, size_t bytes, bool injected) {
  return bytes > limits.max_bytes ||
                 (injected && bytes > limits.max_inject_bytes)
             ? -FI_EMSGSIZE
             : 0;
}

// With `now`, its data is about to be read.
int ValidateSend(const Context& context, const api::Operation& operation,
                 bool now) {
  const api::Limits& limits = context.limits;
  const api::Buffers& local = operation.local;
  if (local.iov.size() > limits.tx_segments ||
      local.bytes < limits.prefix_bytes) [[unlikely]]
    return -FI_EINVAL;
  if (int error = ValidateLength(limits, local.bytes - limits.prefix_bytes,
                                 (operation.flags & FI_INJECT) != 0))
      [[unlikely]]
    return error;
  return ValidateBuffers(local, now);
}

[[gnu::noinline]] int ValidateAtomic(const Context& context,
                                     const api::Operation& operation,
                                     size_t bytes, bool now) {
  const api::Atomic& atomic = *operation.atomic;
  const Profile& profile = context.world.profile;
  const size_t most = profile::MaxAtomicBytes(profile, operation.kind,
                                              atomic.datatype, atomic.op);
  if (most == 0) return -profile.atomics.unsupported_errno;
  if (bytes > most) return -FI_EMSGSIZE;
  const auto validate = [&](const api::Buffers& buffers, bool read) {
    return buffers.bytes < bytes ||
                   buffers.iov.size() > context.limits.tx_segments
               ? -FI_EINVAL
               : ValidateBuffers(buffers, read);
  };
  int error = atomic.op != FI_ATOMIC_READ ? validate(operation.local, now) : 0;
  if (error == 0 && operation.kind != api::Kind::kAtomic)
    error = validate(atomic.result, false);
  if (error == 0 && operation.kind == api::Kind::kCompareAtomic)
    error = validate(atomic.compare, now);
  return error != 0 ? error
                    : ValidateLength(context.limits, bytes,
                                     (operation.flags & FI_INJECT) != 0);
}

int ValidateAccess(const Context& context, const api::Operation& operation,
                   bool now) {
  const api::Limits& limits = context.limits;
  const api::Buffers& local = operation.local;
  if (local.iov.size() > limits.tx_segments ||
      operation.remote.size() > limits.remote_segments) [[unlikely]]
    return -FI_EINVAL;
  size_t remote_bytes = 0;
  for (const fi_rma_iov& part : operation.remote) {
    if (__builtin_add_overflow(remote_bytes, part.len, &remote_bytes))
      return -FI_EMSGSIZE;
  }
  if (operation.atomic != nullptr)
    return ValidateAtomic(context, operation, remote_bytes, now);
  if (remote_bytes < local.bytes && local.bytes <= limits.max_bytes)
      [[unlikely]]
    return -FI_EINVAL;
  const bool writes = operation.kind == api::Kind::kWrite;
  if (int error = ValidateLength(limits, local.bytes,
                                 writes && (operation.flags & FI_INJECT) != 0))
      [[unlikely]]
    return error;
  return ValidateBuffers(local, now && writes);
}

int ValidateReceive(const Context& context, const api::Operation& operation) {
  // Neither has a use for its buffers.
  if ((operation.flags & (FI_PEEK | FI_DISCARD)) != 0) [[unlikely]]
    return (operation.flags & (FI_PEEK | FI_CLAIM)) != 0 ? 0 : -FI_EINVAL;
  const size_t segments = operation.local.iov.size();
  const bool bad = segments > context.limits.rx_segments ||
                   (segments > 1 && (operation.flags & FI_MULTI_RECV) != 0);
  return bad ? -FI_EINVAL : 0;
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

[[gnu::noinline]] bool LacksDescriptor(const api::Operation& operation) {
  const api::Atomic* atomic = operation.atomic;
  if (atomic != nullptr && LacksDescriptor(atomic->result)) return true;
  if ((operation.flags & (FI_INJECT | FI_PEEK | FI_DISCARD)) != 0) return false;
  if (atomic == nullptr) return LacksDescriptor(operation.local);
  return atomic->op != FI_ATOMIC_READ &&
         (LacksDescriptor(operation.local) || LacksDescriptor(atomic->compare));
}

Verdict CheckRights(const Context& context, const api::Operation& operation) {
  Verdict verdict;
  const Profile& profile = context.world.profile;
  if (!context.limits.InCaps(operation.kind)) [[unlikely]] {
    verdict.Object(api::IsMessage(operation.kind) ? profile.msg_outside_caps
                                                  : profile.rma_outside_caps,
                   profile.outside_caps_errno);
  }
  if (context.limits.needs_descriptors && LacksDescriptor(operation))
      [[unlikely]] {
    verdict.Object(profile.missing_descriptor, profile.missing_descriptor_errno,
                   Refusals::kMissingDescriptor);
  }
  return verdict;
}

// The rare objections take the verdict and give it back, so that the usual post
// keeps it in registers.

[[gnu::noinline]] Verdict CheckFullQueue(Context& context,
                                         const api::Operation& operation,
                                         Verdict verdict) {
  World& world = context.world;
  const Profile& profile = world.profile;
  const bool receive = api::IsReceive(operation.kind);
  if (!receive && profile.quirks.full_queue_drops_posts) {
    world.NoteQuirk(context.facts.id(), "full_queue_drops_posts");
    verdict.Object(Reaction::kSilence, 0, Refusals::kTxFull);
  } else if (receive ? profile.enforce_rx_size &&
                           (operation.flags & (FI_CLAIM | FI_PEEK)) == 0
                     : profile.enforce_tx_size) {
    if (context.facts.domain()->attributes().resource_mgmt == FI_RM_DISABLED) {
      world.Report(
          {.type = api::Incident::kQueueOverrun,
           .object = context.facts.id(),
           .call = operation.call,
           .ticket = operation.id.ticket,
           .limit = receive ? context.rx->depth.size : context.tx->size()});
    }
    verdict.Refuse(receive ? Refusals::kRxFull : Refusals::kTxFull);
  }
  return verdict;
}

[[gnu::noinline]] Verdict CheckFullCq(const Context& context,
                                      const api::Operation& operation,
                                      Verdict verdict) {
  if ((api::IsReceive(operation.kind) || operation.wants_completion) &&
      !context.HasPromisedRoom(operation.kind)) {
    verdict.Refuse(Refusals::kCqFull);
  }
  return verdict;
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
    if (port.LinkTo(peer).state == choice::LinkState::kCut) {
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

[[gnu::noinline]] Verdict WithPeer(Context& context,
                                   const api::Operation& operation, Peer& peer,
                                   Verdict verdict) {
  if (verdict.Accepts()) CheckPeer(context, operation, peer, verdict);
  return verdict;
}

[[gnu::noinline, gnu::flatten]] Verdict AskSeed(Context& context,
                                                const api::Operation& operation,
                                                Verdict verdict) {
  if (verdict.Accepts() && !context.HasPromisedRoom(operation.kind) &&
      context.Choose(choice::Site::kRefusePost, operation.call,
                     context.NextOrdinal(operation.call), 2,
                     context.attempts) != 0) {
    ++context.attempts;
    context.world.NoteActivity(context.rank);
    verdict.Refuse(Refusals::kChoice);
  }
  return verdict;
}

// `fault` gets the one that befalls the operation, if any does.
[[gnu::noinline]] Verdict AskScript(Context& context,
                                    const api::Operation& operation, Peer* peer,
                                    Verdict verdict,
                                    std::optional<choice::Fault>& fault) {
  if (!verdict.Accepts()) return verdict;
  World& world = context.world;
  fault = world.faults.OnAttempt(
      {.call = operation.call,
       .rank = context.rank.name,
       .object = context.facts.name(),
       .peer = peer != nullptr ? absl::string_view(context.port->NameOf(*peer))
                               : "",
       .actor = context.exposure.actor(),
       .ordinal = context.NextOrdinal(operation.call),
       .attempt = context.attempts,
       .tag = api::IsTagged(operation.kind) ? std::optional(operation.tag)
                                            : std::nullopt,
       .bytes = operation.local.bytes,
       .now = world.ScriptTime()});
  if (!fault) return verdict;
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
  return verdict;
}

Verdict Consult(Context& context, const api::Operation& operation, Peer* peer,
                Verdict verdict, std::optional<choice::Fault>& fault) {
  if (context.seeded) [[unlikely]]
    verdict = AskSeed(context, operation, verdict);
  choice::Faults& faults = context.world.faults;
  if (!faults.empty() &&
      faults.MayBefall(context.facts.name(), context.exposure, operation.call,
                       operation.tag, operation.local.bytes)) [[unlikely]] {
    verdict = AskScript(context, operation, peer, verdict, fault);
  }
  return verdict;
}

[[gnu::noinline]] ssize_t TurnDown(Context& context,
                                   const api::Operation& operation, Peer* peer,
                                   Verdict verdict) {
  if (context.holds_for_more) EndMoreRun(context);
  if (verdict.reaction == Reaction::kErrorReturn) return -verdict.error;
  Context::Refusals& refusals = context.refusals;
  ++refusals.count;
  refusals.reason = verdict.reason;
  refusals.call = operation.call;
  refusals.peer = peer;
  return -FI_EAGAIN;
}

[[gnu::flatten, gnu::noinline]] ssize_t PostReceive(
    Context& context, const api::Operation& operation, const Work* work) {
  if (int error = ValidateReceive(context, operation)) return error;
  const std::optional<wire::Location> source = SourceWanted(context, operation);
  if (!source) [[unlikely]]
    return -FI_EINVAL;

  Verdict verdict = CheckRights(context, operation);
  if (const api::QueueDepth& depth = context.rx->depth;
      depth.used >= depth.size) [[unlikely]]
    verdict = CheckFullQueue(context, operation, verdict);
  if (context.rx_cq != nullptr && context.rx_cq->Refuses()) [[unlikely]]
    verdict = CheckFullCq(context, operation, verdict);
  std::optional<choice::Fault> fault;
  verdict = Consult(context, operation, nullptr, verdict, fault);
  if (verdict.reaction != Reaction::kProceed) [[unlikely]] {
    if (!verdict.Accepts())
      return TurnDown(context, operation, nullptr, verdict);
  } else if ((operation.flags & FI_CLAIM) != 0 &&
             !IsClaimValid(context, operation)) [[unlikely]] {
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

// For a verdict other than to proceed.
[[gnu::noinline]] ssize_t Withhold(Context& context,
                                   const api::Operation& operation,
                                   const Work* work, Peer& peer,
                                   Verdict verdict) {
  if (!verdict.Accepts()) return TurnDown(context, operation, &peer, verdict);
  if (verdict.reason == Refusals::kTxFull) {
    Accept(context, operation, work);
    return 0;
  }
  const Port::Turn turn(*context.port);
  Doom(context, operation, work, peer,
       verdict.reaction == Reaction::kErrorEntry ? verdict.error : 0);
  if (context.holds_for_more && (operation.flags & FI_MORE) == 0)
    EndMoreRun(context);
  context.world.NoteActivity(context.rank);
  return 0;
}

template <bool kSend>
[[gnu::flatten, gnu::noinline]] ssize_t PostTransmit(
    Context& context, const api::Operation& operation, const Work* work) {
  Port& port = *context.port;
  int error = kSend ? ValidateSend(context, operation, true)
                    : ValidateAccess(context, operation, true);
  Peer* peer = error == 0 ? port.Addressee(operation.peer) : nullptr;
  if (peer == nullptr) [[unlikely]] {
    if (error == 0) error = WhyNoAddressee(port);
    return TurnDown(context, operation, nullptr,
                    {Reaction::kErrorReturn, -error});
  }
  World& world = context.world;

  Verdict verdict = CheckRights(context, operation);
  if (!kSend && world.profile.quirks.write_data_unimplemented &&
      operation.kind == api::Kind::kWrite &&
      (operation.flags & FI_REMOTE_CQ_DATA) != 0) [[unlikely]] {
    world.NoteQuirk(context.facts.id(), "write_data_unimplemented");
    verdict.Object(Reaction::kErrorReturn, FI_ENOSYS);
  }
  if (context.tx->Used(context.polls()) >= context.tx->size()) [[unlikely]]
    verdict = CheckFullQueue(context, operation, verdict);
  if (context.tx_cq != nullptr && context.tx_cq->Refuses()) [[unlikely]]
    verdict = CheckFullCq(context, operation, verdict);
  if (!peer->Ready() || port.MayBeBlocked(*peer)) [[unlikely]]
    verdict = WithPeer(context, operation, *peer, verdict);
  std::optional<choice::Fault> fault;
  verdict = Consult(context, operation, peer, verdict, fault);
  if (verdict.reaction != Reaction::kProceed) [[unlikely]]
    return Withhold(context, operation, work, *peer, verdict);
  // An inject must not depend on later progress, unless a fault has it so.
  if ((operation.flags & FI_INJECT) != 0 && api::IsInjectCall(operation.call) &&
      !port.HasRoomFor(*peer, operation.local.bytes) && !fault &&
      port.LinkTo(*peer).state == choice::LinkState::kOpen &&
      !context.HasPromisedRoom(operation.kind)) [[unlikely]] {
    return TurnDown(context, operation, peer,
                    {Reaction::kRefuse, 0, Refusals::kWireFull});
  }

  const Port::Turn turn(port);
  const choice::Fault* its_fault = fault ? &*fault : nullptr;
  kSend ? StartSend(context, operation, work, *peer, its_fault)
        : StartAccess(context, operation, work, *peer, its_fault);
  if (context.holds_for_more && (operation.flags & FI_MORE) == 0) [[unlikely]]
    EndMoreRun(context);
  world.NoteActivity(context.rank);
  return 0;
}

}  // namespace

int Validate(const Context& context, const api::Operation& operation) {
  if (api::IsReceive(operation.kind))
    return ValidateReceive(context, operation);
  const bool copied_now =
      (operation.flags & FI_INJECT) != 0 && !operation.deferred;
  return (api::IsSend(operation.kind) ? ValidateSend : ValidateAccess)(
      context, operation, copied_now);
}

ssize_t Post(Context& context, const api::Operation& operation,
             const Work* work) {
  if (api::IsSend(operation.kind))
    return PostTransmit<true>(context, operation, work);
  return api::IsReceive(operation.kind)
             ? PostReceive(context, operation, work)
             : PostTransmit<false>(context, operation, work);
}

}  // namespace fisim::engine
