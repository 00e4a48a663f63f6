// Notices an RMA or atomic that passes an earlier one to the same bytes, in the
// queue of either end. The initiator reports it, since only there is it known
// where the two were posted.
#ifndef SIM_FABRIC_ENGINE_OVERTAKING_H_
#define SIM_FABRIC_ENGINE_OVERTAKING_H_

#include "sim/fabric/engine/port.h"

namespace fisim::engine {

// `transmit` is about to start, and may not be the first of those that wait.
void NoteEarlyStart(Port& port, const Transmit& transmit);

// At the target: `request` takes effect while `passed`, of the same peer, is
// still in the inbox. Needs a turn on the port.
void NoteEarlyArrival(Port& port, Peer& peer, const wire::Header& request,
                      const wire::Header& passed);

void OnOvertook(Port& port, Peer& peer, const wire::Header& notice);

}  // namespace fisim::engine

#endif  // SIM_FABRIC_ENGINE_OVERTAKING_H_
