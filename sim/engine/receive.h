// Receives, and the messages that arrive for them.
#ifndef SIM_ENGINE_RECEIVE_H_
#define SIM_ENGINE_RECEIVE_H_

#include "sim/api/operation.h"
#include "sim/engine/context.h"
#include "sim/engine/port.h"

namespace fisim::engine {

// For an operation with FI_CLAIM: whether there is such a claim, or can be.
bool IsClaimValid(const Context& context, const api::Operation& operation);

// `source` is kNowhere for any.
void StartReceive(const Promise& promise, const api::Operation& operation,
                  wire::Location source);

// fi_cancel: whether there was a receive to cancel.
bool CancelReceive(Context& context, void* op_context);
void CancelLate(Port& port);
// Ends the context's own posted receives with FI_ECANCELED entries.
void FlushReceives(Context& context);
void DropReceives(Context& context);

// These need a turn on the port.
void OnMessage(Context& receiver, Peer& peer, const wire::Header& header,
               const wire::Payload& payload);
// A write or atomic with remote CQ data has been carried out.
void OnRemoteData(Context& receiver, Peer& peer, const wire::Header& header);
void OnData(Port& port, Peer& peer, const wire::Header& header,
            const wire::Payload& payload);
// Fails the receives that await data from `peer`.
void FailDeliveries(Port& port, Peer& peer, int error);

}  // namespace fisim::engine

#endif  // SIM_ENGINE_RECEIVE_H_
