#include "sim/fabric/engine/audit.h"

#include <algorithm>

#include "sim/fabric/engine/context.h"
#include "sim/util/invariant.h"

namespace fisim::engine {
namespace {

size_t AuditPeer(const Port& port, const Peer& peer) {
  size_t records = 1;
  uint32_t waiting = 0;
  for (const Transmit& transmit : peer.transmits) {
    ++records;
    const Context& context = *transmit.pending.context;
    FISIM_INVARIANT(transmit.peer == &peer && context.port == &port);
    FISIM_INVARIANT(transmit.header.transmit == transmit.handle());
    // Only the order of completions keeps one that has finished.
    FISIM_INVARIANT(!transmit.finished ||
                    (transmit.started && context.keeps_tx_order));
    if (!transmit.started) ++waiting;
  }
  FISIM_INVARIANT(waiting == peer.waiting);
  for (const Delivery& delivery : peer.deliveries) {
    ++records;
    const Match& match = delivery.match;
    FISIM_INVARIANT(match.peer == &peer && match.receiver->port == &port);
    FISIM_INVARIANT(match.receive->deliveries != 0);
    FISIM_INVARIANT(match.offset + match.bytes <= match.receive->bytes);
  }
  FISIM_INVARIANT(std::ranges::count(port.outbox.backlogged(), &peer) ==
                  (peer.outbox.empty() ? 0 : 1));
  return records;
}

size_t AuditReceives(RxQueue& queue) {
  size_t posted = 0;
  size_t unexpected = 0;
  for (RxQueue::Side& side : queue.sides) {
    side.posted.FindIf([&](const Receive& receive) {
      ++posted;
      FISIM_INVARIANT(receive.posted && !receive.cancelled);
      FISIM_INVARIANT(receive.pending.context->rx == &queue);
      FISIM_INVARIANT(receive.used <= receive.bytes);
      return false;
    });
    FISIM_INVARIANT(side.unexpected.messages().size() ==
                    side.unexpected.count());
    unexpected += side.unexpected.count();
  }
  FISIM_INVARIANT(posted == queue.depth.used);
  return posted + unexpected;
}

}  // namespace

size_t Audit(Port& port) {
  size_t records = 0;
  size_t waiting = 0;
  for (const auto& peer : port.peers()) {
    records += AuditPeer(port, *peer);
    waiting += peer->waiting;
  }
  FISIM_INVARIANT(waiting == port.waiting.size());
  FISIM_INVARIANT(!port.outbox.congested() ||
                  !port.outbox.backlogged().empty());
  for (const Packet& packet : port.inbox.packets()) {
    ++records;
    FISIM_INVARIANT(packet.peer->location == packet.header.source);
  }
  for (Context* receiver : port.inbox.receivers()) {
    if (receiver != nullptr) records += AuditReceives(*receiver->rx);
  }
  return records;
}

}  // namespace fisim::engine
