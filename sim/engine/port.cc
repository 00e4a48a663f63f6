// A port's address, its peers, and the packets that leave it.

#include "sim/engine/port.h"

#include <algorithm>
#include <utility>

namespace fisim::engine {
namespace {

constexpr int kPortsPerHost = 32768;
// Leaves a host enough free ports that a search for one is short.
constexpr uint32_t kPortsUsedPerHost = 30000;

int ErrnoOf(const absl::Status& status) {
  return absl::IsAlreadyExists(status) ? FI_EADDRINUSE : FI_ENOSPC;
}

bool IsAutomatic(const api::Endpoint& facts) {
  return facts.domain() == nullptr ||
         facts.domain()->attributes().data_progress == FI_PROGRESS_AUTO;
}

}  // namespace

Port::Port(World& its_world, const api::Endpoint& its_facts,
           RegionTable* its_regions)
    : world(its_world),
      rank(static_cast<Rank&>(its_facts.rank())),
      facts(its_facts),
      regions(its_regions),
      automatic_(IsAutomatic(facts)),
      receivers_(facts.role() == api::Role::kScalable
                     ? std::max<size_t>(facts.attributes().ep.rx_ctx_cnt, 1)
                     : 1),
      background_{&world.background(), 1, false} {
  if (world.sequencer != nullptr) world.sequencer->NoteEndpoint();
}

Port::~Port() {
  // The turn never ends: nothing more is taken in.
  in_turn_ = true;
  const wire::Location location = location_;
  Unlisten();
  for (const auto& peer : peers_) {
    ClearOutbox(*peer);
    if (peer->partial != nullptr) Discard(*peer->partial);
    // A listener's requests live on in the endpoints that were opened from
    // them.
    if ((connection.listening && !rank.crashed) || peer->gone ||
        FindRoute(*peer) != 0)
      continue;
    wire::Header gone{.type = wire::Type::kGone,
                      .follows = wire::kAllLanes,
                      .source = location,
                      .destination = peer->location};
    wire::Payload nothing;
    world.wire.Send(peer->route, gone, nothing);
  }
  inbox_.clear_and_dispose([this](Packet* packet) { Discard(*packet); });
  for (Membership& membership : pollers_) {
    if (membership.listed) std::erase(membership.poller->ready, this);
  }
  if (background_.listed) std::erase(background_.poller->ready, this);
  if (stalled_) world.Forget(*this);
  if (congested_) world.SetCongested(*this, false);
}

int Port::Listen(profile::Address wanted) {
  const bool simulated = profile::IsSimulated(wanted.ip);
  if (!simulated && !world.hosts.IsOwn(wanted.ip)) return -FI_EADDRNOTAVAIL;
  if (wanted.ip == profile::kAnyIp) wanted.ip = rank.home_ip;
  if (location_ != wire::Location::kNowhere &&
      (wanted.port == 0 || wanted.port == address_.port) &&
      world.hosts.Locate(rank, {wanted.ip, address_.port}) == location_) {
    address_.ip = wanted.ip;
    return 0;
  }

  const bool ephemeral = wanted.port == 0;
  if (ephemeral && simulated) {
    wanted.ip |= (rank.ports / kPortsUsedPerHost % 16) << Hosts::kNumberBits;
  }
  for (int attempts = ephemeral ? kPortsPerHost : 1; attempts > 0; --attempts) {
    if (ephemeral) wanted.port = world.NextEphemeralPort();
    const wire::Location location = world.hosts.Locate(rank, wanted);
    const absl::Status status =
        world.wire.Listen(location, *this, facts.name());
    if (absl::IsAlreadyExists(status)) continue;
    if (!status.ok()) {
      world.Complain(status);
      return -ErrnoOf(status);
    }
    Unlisten();
    address_ = wanted;
    location_ = location;
    ++rank.ports;
    world.UnstallAll();
    return 0;
  }
  return -FI_EADDRINUSE;
}

void Port::Unlisten() {
  if (location_ == wire::Location::kNowhere) return;
  world.wire.Unlisten(std::exchange(location_, wire::Location::kNowhere));
  --rank.ports;
}

Peer& Port::Meet(wire::Location location) {
  Peer*& peer = by_location_[location];
  if (peer == nullptr) {
    peer = peers_.emplace_back(std::make_unique<Peer>()).get();
    peer->location = location;
  }
  return *peer;
}

void Port::NoteAddressee(fi_addr_t address) {
  recent_entry_ = av != nullptr ? av->EntryAt(address) : 0;
  const wire::Location to =
      recent_entry_ != 0 ? av->Locate(address) : wire::Location::kNowhere;
  recent_addressee_ = to != wire::Location::kNowhere ? &PeerAt(to) : nullptr;
}

int Port::FindRoute(Peer& peer) {
  if (peer.route && !peer.route.Broken()) return 0;
  absl::StatusOr<wire::Route> found = world.wire.Find(peer.location);
  if (!found.ok()) {
    world.Complain(found.status());
    return ErrnoOf(found.status());
  }
  peer.gone |= peer.route.Broken() || found->Broken();
  if (!*found || found->Broken()) {
    peer.route = {};
    return FI_EHOSTUNREACH;
  }
  peer.route = *std::move(found);
  if (std::exchange(peer.gone, false) || peer.reported) peer.name.clear();
  peer.open_in_script = 0;
  return 0;
}

const std::string& Port::NameOf(Peer& peer) {
  if (!peer.name.empty()) return peer.name;
  // Looking must not change what the run does, so the peer gains no route.
  peer.name = peer.route ? world.wire.Name(peer.route, peer.location)
                         : world.NameOf(peer.location);
  return peer.name;
}

choice::LinkState Port::LinkTo(Peer& peer) {
  if (!MayBeBlocked(peer)) return {};
  const absl::string_view other = NameOf(peer);
  const choice::LinkState link = world.faults.Link(
      rank.name, other.substr(0, other.find('/')), world.ScriptTime());
  if (link.state == choice::LinkState::kOpen)
    peer.open_in_script = world.faults.version();
  return link;
}

bool Port::SendWithCare(Peer& peer, wire::Header& header,
                        wire::Payload& payload) {
  if (!peer.route && FindRoute(peer) != 0) return true;
  if (LinkTo(peer).state != choice::LinkState::kOpen) return false;
  return world.wire.Send(peer.route, header, payload);
}

void Port::Postpone(Peer& peer, const wire::Header& header,
                    const wire::Payload& payload) {
  const bool first = peer.outbox.empty();
  peer.outbox.push_back(Keep(peer, header, payload));
  if (!first) return;
  backlogged_.push_back(&peer);
  NoteBacklog();
}

void Port::NoteBacklog() {
  bool congested = false;
  for (Peer* peer : backlogged_) {
    if (LinkTo(*peer).state == choice::LinkState::kOpen) {
      congested = true;
    } else {
      world.Stall(*this, absl::InfiniteDuration());
    }
  }
  if (std::exchange(congested_, congested) != congested) {
    world.SetCongested(*this, congested);
  }
}

void Port::Flush() {
  if (backlogged_.empty()) return;
  const Turn turn(*this);
  std::erase_if(backlogged_, [this](Peer* peer) {
    while (!peer->outbox.empty()) {
      Packet& packet = peer->outbox.front();
      const size_t before = packet.payload.bytes;
      const bool done = packet.payload.Withdrawn() ||
                        SendWithCare(*peer, packet.header, packet.payload);
      if (done || packet.payload.bytes != before) world.NoteActivity(rank);
      if (!done) return false;
      peer->outbox.pop_front();
      Discard(packet);
    }
    return true;
  });
  NoteBacklog();
}

void Port::ClearOutbox(Peer& peer) {
  if (peer.outbox.empty()) return;
  peer.outbox.clear_and_dispose([this](Packet* packet) { Discard(*packet); });
  std::erase(backlogged_, &peer);
  NoteBacklog();
}

bool Port::Recall(Peer& peer, const Transmit& transmit) {
  const auto is_request = [&](const Packet& packet) {
    const wire::Header& header = packet.header;
    return header.type == transmit.header.type && header.offset == 0 &&
           header.transmit == transmit.handle();
  };
  if (transmit.replies != transmit.plan.more_parts + 1 ||
      std::count_if(peer.outbox.begin(), peer.outbox.end(), is_request) !=
          transmit.replies) {
    return false;
  }
  peer.outbox.remove_and_dispose_if(
      is_request, [this](Packet* packet) { Discard(*packet); });
  Flush();
  return true;
}

Packet& Port::Keep(Peer& peer, const wire::Header& header,
                   const wire::Payload& payload) {
  Packet& packet = world.packets.Take();
  packet.header = header;
  packet.peer = &peer;
  packet.payload =
      payload.loan != nullptr ? payload : packet.storage.Keep(payload);
  return packet;
}

void Port::Discard(Packet& packet) {
  packet.storage.Trim();
  world.packets.Return(packet);
}

}  // namespace fisim::engine
