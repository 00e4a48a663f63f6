// An address on the wire, and the packets that come to it and leave it.
//
// A port does one thing at a time: all work on it happens within a Turn, and
// what arrives meanwhile waits until the turn ends. So no handler is
// re-entered, although the wire calls straight into a port of the same process.
//
// Under manual progress a request waits in the inbox until the application
// polls. Replies, and messages that ask for no reply, are taken in at once:
// that saves a copy, and no correct program can tell.
#ifndef SIM_ENGINE_PORT_H_
#define SIM_ENGINE_PORT_H_

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "sim/api/endpoint.h"
#include "sim/engine/address_table.h"
#include "sim/engine/records.h"
#include "sim/engine/world.h"
#include "sim/profile/address.h"
#include "sim/wire/wire.h"

namespace fisim::engine {

class ConnectionListener;
class RegionTable;

class Port final : public wire::Listener {
 public:
  class Turn {
   public:
    // A shared context has no port, and needs no turn.
    explicit Turn(Port* port)
        : outermost_(port != nullptr && !port->in_turn_ ? port : nullptr) {
      if (outermost_ != nullptr) [[likely]]
        outermost_->in_turn_ = true;
    }
    explicit Turn(Port& port) : Turn(&port) {}
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    [[gnu::always_inline]] ~Turn() {
      if (outermost_ == nullptr) return;
      if (outermost_->loose_ends_) [[unlikely]]
        outermost_->TieLooseEnds();
      outermost_->in_turn_ = false;
    }

   private:
    Port* const outermost_;
  };

  // `its_facts` outlives this. `its_regions` is null for a passive endpoint.
  Port(World& its_world, const api::Endpoint& its_facts,
       RegionTable* its_regions);
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;
  // Its contexts are gone by now. Tells its peers.
  ~Port();

  // Takes an address in place of any that it has; with port 0, a free port.
  // Returns 0 or a negative FI_ errno.
  int Listen(profile::Address wanted);
  void Unlisten();
  profile::Address address() const { return address_; }
  wire::Location location() const { return location_; }
  // Packets wait for room in a link to another process.
  bool congested() const { return congested_; }
  bool automatic() const { return automatic_; }

  // Until then, what arrives waits.
  void Enable();
  void AddReceiver(size_t index, Context& context);
  void RemoveContext(const Context& context);
  // Null if the application has not opened it.
  Context* Receiver(size_t index) const {
    if (only_receiver_ != nullptr) [[likely]]
      return only_receiver_;
    return index < receivers_.size() ? receivers_[index] : nullptr;
  }
  // Reads of the poller's object progress this port, until as many removals.
  void AddPoller(Poller& poller);
  void RemovePoller(Poller& poller);

  Peer& PeerAt(wire::Location location) {
    if (recent_ == nullptr || recent_->location != location) [[unlikely]]
      recent_ = &Meet(location);
    return *recent_;
  }
  // The peer that a transmit to `address` goes to; null if there is none.
  Peer* Addressee(fi_addr_t address) {
    if (connection.listener != nullptr) [[unlikely]] {
      return connection.state == api::Connection::kConnected ? connection.peer
                                                             : nullptr;
    }
    const uint64_t entry = av != nullptr ? av->EntryAt(address) : 0;
    if (entry != recent_entry_) [[unlikely]]
      NoteAddressee(address);
    return recent_addressee_;
  }
  // In the order of meeting.
  std::span<const std::unique_ptr<Peer>> peers() const { return peers_; }
  // Gives `peer` a route if anybody listens there. Returns 0 or an FI_ errno.
  int FindRoute(Peer& peer);
  // "server/ep0", or an address if nobody has been there.
  const std::string& NameOf(Peer& peer);
  // False if it is known that no fault stands in the way to `peer`.
  bool MayBeBlocked(const Peer& peer) const {
    return world.faults.has_links() &&
           (peer.open_in_script != world.faults.version() ||
            world.faults.timed());
  }
  [[gnu::noinline]] choice::LinkState LinkTo(Peer& peer);
  bool SharesRankWith(const Peer& peer) const {
    return peer.route.local != nullptr && !peer.route.Broken() &&
           &static_cast<const Port*>(peer.route.local->listener)->rank == &rank;
  }

  // Sends a packet now, or else as soon as it can. It is lost if the peer has
  // gone. Both need a turn.
  void Emit(Peer& peer, wire::Header header, wire::Payload payload = {}) {
    if (!Send(peer, header, payload)) Postpone(peer, header, payload);
  }
  // Sends it now and whole, or not at all.
  bool TryEmit(Peer& peer, wire::Header& header, wire::Payload& payload) {
    return (payload.bytes <= wire::Wire::kFragmentBytes ||
            peer.route.link == nullptr) &&
           Send(peer, header, payload);
  }
  bool HasRoomFor(const Peer& peer, size_t bytes) {
    return peer.outbox.empty() && world.wire.HasRoomFor(peer.route, bytes);
  }
  [[gnu::noinline]] void Postpone(Peer& peer, const wire::Header& header,
                                  const wire::Payload& payload);
  // Sends what the outboxes hold, as far as it can.
  void Flush();
  void ClearOutbox(Peer& peer);
  // Takes a transmit's requests out of the outbox, unless any part has left.
  bool Recall(Peer& peer, const Transmit& transmit);

  // For the world: `poller` had this port on its list.
  void Progress(Poller& poller);
  // Lists it with its pollers: it has something to do at the next progress
  // call.
  [[gnu::noinline]] void WantProgress();
  // Looks at the transmits that have not started, when the turn ends.
  void RecheckWaiting() { recheck_waiting_ = loose_ends_ = true; }
  // Breaks off with `peer` when the turn ends.
  void DisconnectSoon(Peer& peer) {
    to_disconnect_.push_back(&peer);
    loose_ends_ = true;
  }
  // False if it was stalled already.
  bool MarkStalled() { return !std::exchange(stalled_, true); }
  void Unstall();
  size_t unprocessed() const { return inbox_.size(); }

  [[gnu::noinline]] void OnPacket(const wire::Header& header,
                                  const wire::Payload& payload) override;
  void OnLinkLost(const wire::Job::Link& link) override;

  World& world;
  Rank& rank;
  const api::Endpoint& facts;
  RegionTable* const regions;
  AddressTable* av = nullptr;
  // The transmits that have not started, in the order of posting.
  CountedList<Transmit, Waiting> waiting;
  // The receives whose cancellation takes effect at the next progress call.
  std::vector<uint64_t> late_cancels;

  // For FI_EP_MSG.
  struct Connection {
    ConnectionListener* listener = nullptr;
    api::Connection state = api::Connection::kNone;
    bool listening = false;
    // Each end says once that it has shut down, and hears once that the other
    // has.
    bool owes_shutdown = false;
    bool awaits_shutdown = false;
    Peer* peer = nullptr;
    profile::Address peer_address;
  } connection;

 private:
  struct Membership {
    Poller* poller;
    uint32_t bindings;
    bool listed;
  };

  bool Send(Peer& peer, wire::Header& header, wire::Payload& payload) {
    header.source = location_;
    header.source_ip = address_.ip;
    header.destination = peer.location;
    if (!peer.route || !peer.outbox.empty() || MayBeBlocked(peer))
        [[unlikely]] {
      if (!peer.outbox.empty()) return false;
      return SendWithCare(peer, header, payload);
    }
    return world.wire.Send(peer.route, header, payload);
  }
  [[gnu::noinline]] bool SendWithCare(Peer& peer, wire::Header& header,
                                      wire::Payload& payload);
  void NoteBacklog();
  [[gnu::noinline]] void NoteAddressee(fi_addr_t address);

  [[gnu::noinline]] Peer& Meet(wire::Location location);
  Packet& Keep(Peer& peer, const wire::Header& header,
               const wire::Payload& payload);
  void Discard(Packet& packet);
  [[gnu::noinline]] void Reassemble(Peer& peer, const wire::Header& header,
                                    const wire::Payload& payload);
  [[gnu::noinline]] void Defer(Peer& peer, const wire::Header& header,
                               const wire::Payload& payload);
  void Enqueue(Packet& packet);
  inline bool TakesInAtOnce(const wire::Header& header) const;
  inline bool Reachable(const wire::Header& header) const;
  // Whether anything in the inbox needs another progress call.
  bool DrainInbox();
  void NoteOvertaking(const Packet& packet);
  [[gnu::noinline]] void TakeIn(Packet& packet);
  inline void Dispatch(Peer& peer, const wire::Header& header,
                       const wire::Payload& payload);
  [[gnu::noinline]] void TieLooseEnds();
  void Enlist(Membership& membership);

  bool in_turn_ = false;
  bool loose_ends_ = false;
  bool recheck_waiting_ = false;
  bool enabled_ = false;
  bool stalled_ = false;
  bool congested_ = false;
  const bool automatic_;
  profile::Address address_;
  wire::Location location_ = wire::Location::kNowhere;
  Peer* recent_ = nullptr;
  uint64_t recent_entry_ = 0;  // Of the AV.
  Peer* recent_addressee_ = nullptr;
  List<Packet> inbox_;
  std::vector<Context*> receivers_;
  Context* only_receiver_ = nullptr;  // If there is room for no other.
  absl::InlinedVector<Membership, 2> pollers_;
  Membership background_;
  std::vector<Peer*> backlogged_;  // Those with something in their outbox.
  std::vector<Peer*> to_disconnect_;
  std::vector<std::unique_ptr<Peer>> peers_;
  absl::flat_hash_map<wire::Location, Peer*> by_location_;
};

}  // namespace fisim::engine

#endif  // SIM_ENGINE_PORT_H_
