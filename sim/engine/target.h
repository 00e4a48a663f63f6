// RMAs and atomics at their target, and the replies that targets give. A call
// needs a turn on the port, unless its reply is the last thing that is done.
#ifndef SIM_ENGINE_TARGET_H_
#define SIM_ENGINE_TARGET_H_

#include "sim/api/incident.h"
#include "sim/engine/context.h"
#include "sim/engine/port.h"
#include "sim/engine/region_table.h"

namespace fisim::engine {

inline wire::Header ReplyTo(const wire::Header& request, wire::Type type) {
  return {.type = type,
          .call = request.call,
          .delay = request.reply_delay,
          .number = request.number,
          .tag = request.tag,
          .transmit = request.transmit};
}

inline void Acknowledge(Port& port, Peer& peer, const wire::Header& request,
                        int error = 0) {
  wire::Header ack = ReplyTo(request, wire::Type::kAck);
  ack.error = static_cast<int16_t>(error);
  port.Emit(peer, ack);
}

// Fails a request whose memory, at either end, is gone.
[[gnu::noinline]] void FailForMemory(Port& port, Peer& peer,
                                     const wire::Header& request);

inline bool Modifies(const wire::Header& header) {
  return header.type == wire::Type::kWrite ||
         (header.type == wire::Type::kAtomic && header.op != FI_ATOMIC_READ);
}

// Providers agree only that an atomic which changes memory needs to write it.
inline uint64_t AccessFor(const wire::Header& header) {
  return Modifies(header) ? FI_REMOTE_WRITE : FI_REMOTE_READ;
}

inline void RecordAccess(const Context& receiver, const wire::Header& header,
                         int error) {
  receiver.world.recorder().Record(
      {.type = trace::Event::kAccess,
       .call = header.call,
       .error = static_cast<int16_t>(error),
       .object = receiver.facts.id(),
       .peer_number = header.number,
       .peer = static_cast<uint64_t>(header.source),
       .bytes = header.bytes});
}

inline const Region* Allowed(Port& port, const wire::Header& header) {
  return port.regions->Check(header.key, header.address, header.bytes,
                             AccessFor(header), port.facts.id());
}

inline wire::Payload MemoryOf(const Region& region,
                              const wire::Header& header) {
  return {region.facts->iov().data(), header.address - region.base,
          header.bytes};
}

// Asks the watcher whether the memory is still there, and fails the request if
// not.
inline bool MayTouch(Context& receiver, Peer& peer, const Region& region,
                     const wire::Header& header) {
  api::Watcher* watcher = receiver.world.watcher();
  if (watcher == nullptr ||
      watcher->OnRegionAccess(receiver.facts, *region.facts,
                              header.address - region.base, header.bytes,
                              Modifies(header))) [[likely]] {
    return true;
  }
  FailForMemory(*receiver.port, peer, header);
  return false;
}

// Tells the initiator's watcher of a fault in a request that is carried out
// all the same.
void Warn(Port& port, Peer& peer, const wire::Header& request,
          api::Denial denial);

void OnRemoteAccess(Context& receiver, Peer& peer, const wire::Header& header,
                    const wire::Payload& payload);

// Places the second half of a write that is still in the inbox.
void WriteEnd(Port& port, const Packet& write);

}  // namespace fisim::engine

#endif  // SIM_ENGINE_TARGET_H_
