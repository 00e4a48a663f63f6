// Shortcuts for the most common operations of a calm run: one buffer, no flag
// that needs thought, room everywhere, and nothing ahead in any queue.
//
// Each does all that the general path would, or else nothing, and returns
// false. Seeds and faults turn them off, so the conformance suite, which runs
// both with and without a seed, holds the two paths to the same behaviour.
#ifndef SIM_ENGINE_EXPRESS_H_
#define SIM_ENGINE_EXPRESS_H_

#include "sim/api/operation.h"
#include "sim/engine/context.h"
#include "sim/engine/port.h"

namespace fisim::engine {

// Decides which kinds of operation may take them, after any change of bindings.
void OpenExpressLanes(Context& context);

inline bool MayGoExpress(const Context& context,
                         const api::Operation& operation) {
  constexpr uint64_t kPlainFlags = FI_COMPLETION | FI_INJECT |
                                   FI_REMOTE_CQ_DATA | FI_MORE |
                                   FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE;
  // With no entry and no counter, nothing tells how far an inject has got; and
  // an RMA or atomic always waits for its target.
  const bool delivered =
      !api::IsMessage(operation.kind) || api::IsInjectCall(operation.call);
  const uint64_t plain = kPlainFlags | (delivered ? FI_DELIVERY_COMPLETE : 0);
  return context.IsExpress(operation.kind) && (operation.flags & ~plain) == 0 &&
         operation.local.iov.size() == 1 &&
         operation.local.iov[0].iov_base != nullptr &&
         context.world.faults.empty();
}

// For an operation that MayGoExpress.
bool ReceiveExpress(Context& context, const api::Operation& operation);
bool SendExpress(Context& context, const api::Operation& operation);
bool AccessExpress(Context& context, const api::Operation& operation);

inline bool PostExpress(Context& context, const api::Operation& operation) {
  if (api::IsSend(operation.kind)) return SendExpress(context, operation);
  return api::IsReceive(operation.kind) ? ReceiveExpress(context, operation)
                                        : AccessExpress(context, operation);
}

// For a packet that its port is ready to take in. They need no turn, since each
// sends a reply, if any, as the last thing that it does.
bool MessageExpress(Port& port, Peer& peer, const wire::Header& header,
                    const wire::Payload& payload);
bool WrittenExpress(Port& port, Peer& peer, const wire::Header& header,
                    const wire::Payload& payload);
bool AckExpress(Port& port, Peer& peer, const wire::Header& header);

}  // namespace fisim::engine

#endif  // SIM_ENGINE_EXPRESS_H_
