// Sends, RMAs and atomics at their initiator, from acceptance to completion.
// Every call but DropTransmits needs a turn on the port.
#ifndef SIM_ENGINE_TRANSMIT_H_
#define SIM_ENGINE_TRANSMIT_H_

#include <cstdint>
#include <optional>

#include "sim/api/operation.h"
#include "sim/choice/faults.h"
#include "sim/engine/context.h"
#include "sim/engine/port.h"
#include "sim/engine/promise.h"

namespace fisim::engine {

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

// Gives up the operation's place in the queue, and reports its end.
inline void CompleteTransmit(const Promise& promise, const Peer& peer,
                             int error) {
  Context& context = *promise.context;
  if (context.port->automatic()) {
    context.tx->LeaveAtOnce();
  } else {
    context.tx->Leave(context.polls());
  }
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
void DropTransmits(Context& context);

}  // namespace fisim::engine

#endif  // SIM_ENGINE_TRANSMIT_H_
