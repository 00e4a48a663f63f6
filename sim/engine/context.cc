#include "sim/engine/context.h"

#include "sim/api/abi.h"
#include "sim/engine/port.h"
#include "sim/engine/receive.h"
#include "sim/engine/transmit.h"

namespace fisim::engine {
namespace {

// fi_endpoint(3), msg_order: with `bit`, packets in `later` lanes stay behind
// those in `earlier` ones.
struct Ordering {
  uint64_t bit;
  uint8_t later;
  uint8_t earlier;
};
constexpr Ordering kOrderings[] = {
    {FI_ORDER_RAR, wire::kReadLanes, wire::kReadLanes},
    {FI_ORDER_RAW, wire::kReadLanes, wire::kWriteLanes},
    {FI_ORDER_RAS, wire::kReadLanes, wire::kSendLane},
    {FI_ORDER_WAR, wire::kWriteLanes, wire::kReadLanes},
    {FI_ORDER_WAW, wire::kWriteLanes, wire::kWriteLanes},
    {FI_ORDER_WAS, wire::kWriteLanes, wire::kSendLane},
    {FI_ORDER_SAR, wire::kSendLane, wire::kReadLanes},
    {FI_ORDER_SAW, wire::kSendLane, wire::kWriteLanes},
    {FI_ORDER_SAS, wire::kSendLane, wire::kSendLane},
    {FI_ORDER_RMA_RAR, wire::kRmaReadLane, wire::kRmaReadLane},
    {FI_ORDER_RMA_RAW, wire::kRmaReadLane, wire::kRmaWriteLane},
    {FI_ORDER_RMA_WAR, wire::kRmaWriteLane, wire::kRmaReadLane},
    {FI_ORDER_RMA_WAW, wire::kRmaWriteLane, wire::kRmaWriteLane},
    {FI_ORDER_ATOMIC_RAR, wire::kAtomicReadLane, wire::kAtomicReadLane},
    {FI_ORDER_ATOMIC_RAW, wire::kAtomicReadLane, wire::kAtomicWriteLane},
    {FI_ORDER_ATOMIC_WAR, wire::kAtomicWriteLane, wire::kAtomicReadLane},
    {FI_ORDER_ATOMIC_WAW, wire::kAtomicWriteLane, wire::kAtomicWriteLane},
};

}  // namespace

Context::Context(World& its_world, const api::Endpoint& its_facts,
                 Port* its_port)
    : world(its_world),
      rank(static_cast<Rank&>(its_facts.rank())),
      facts(its_facts),
      port(its_port),
      av_slot(port != nullptr ? &port->av : &shared_av),
      tag_bits(api::TagBits(attributes().ep.mem_tag_format)),
      data_bits(api::LowBytes(facts.domain()->attributes().cq_data_size)),
      context_bytes(api::ContextBytes(attributes().mode)),
      needs_descriptors((facts.domain()->attributes().mr_mode & FI_MR_LOCAL) !=
                        0),
      own_tx(attributes().tx.size),
      own_rx(attributes().rx.size) {
  if (!world.chooser.calm()) actor = world.chooser.Actor(facts.name());
  const uint64_t order =
      (attributes().tx.msg_order | attributes().rx.msg_order) &
      world.profile.msg_order;
  for (size_t kind = 0; kind < follows.size(); ++kind) {
    follows[kind] = wire::kBarrierLane;
    for (const Ordering& ordering : kOrderings) {
      if ((order & ordering.bit) != 0 &&
          (ordering.later & LanesOf(static_cast<api::Kind>(kind))) != 0) {
        follows[kind] |= ordering.earlier;
      }
    }
  }
}

Context::~Context() {
  if (has_had_work) {
    world.triggers.RemoveIf(
        [this](const Work& work) { return work.context == this; });
  }
  if (port != nullptr) {
    DropTransmits(*this);
    port->RemoveContext(*this);
  }
  DropReceives(*this);
}

}  // namespace fisim::engine
