// Addresses, and peers that are new, unknown, absent or dead.

#include <string>

#include "absl/strings/str_cat.h"
#include "sim/fabric/profile/probe/pair.h"
#include "sim/fabric/profile/probe/remote.h"

namespace fisim::probe {
namespace {

constexpr uint64_t kCaps = FI_MSG | FI_TAGGED;

Observation MapValues(const Target& target) {
  Pair pair(target, {.av_type = FI_AV_MAP}, Pair::kUntried);
  const bool indexes = pair.to_b == 0 && pair.a.Insert(pair.a.Address()) == 1;
  return Whether(!indexes, "opaque", "indexes", "opaque_av_map");
}

Observation SecondInsert(const Target& target) {
  Pair pair(target, {}, Pair::kUntried);
  return Whether(pair.a.Insert(pair.b.Address()) == pair.to_b, "same value",
                 "new value", "av_shares_duplicates");
}

Observation InsertAfterRemove(const Target& target) {
  Pair pair(target, {}, Pair::kUntried);
  fi_av_remove(pair.a.av(), &pair.to_b, 1, 0);
  return Whether(pair.a.Insert(pair.a.Address()) == pair.to_b, "same index",
                 "new index");
}

fi_addr_t SourceOfMessage(Pair& pair) {
  pair.Expect();
  pair.Send();
  const Fate fate = pair.Received();
  if (!fate.ok()) throw Abandoned{fate.Text()};
  return fate.entry.source;
}

std::string SourceText(fi_addr_t source) {
  return source == FI_ADDR_NOTAVAIL ? "FI_ADDR_NOTAVAIL" : absl::StrCat(source);
}

Observation KnownSource(const Target& target) {
  Pair pair(target, {.caps = kCaps | FI_SOURCE}, Pair::kOneWay);
  pair.b.Insert(pair.b.Address());  // So that the sender is not entry 0.
  const fi_addr_t sender = pair.b.Insert(pair.a.Address());
  const fi_addr_t source = SourceOfMessage(pair);
  return Whether(source == 0, "0",
                 source == sender ? "the sender" : SourceText(source),
                 "quirks.source_always_zero");
}

Observation UnknownSource(const Target& target) {
  Pair pair(target, {.caps = kCaps | FI_SOURCE}, Pair::kOneWay);
  return {SourceText(SourceOfMessage(pair))};
}

// Whether a message from `a` matches a receive that names another source.
bool MatchesAnotherSource(const Target& target, uint64_t caps,
                          Pair::Acquaintance acquaintance) {
  Pair pair(target, {.caps = caps}, acquaintance);
  pair.Expect(8, 0, pair.b.Insert(pair.b.Address()));
  pair.Send();
  return pair.Received().ok();
}

Observation DirectedAtKnown(const Target& target) {
  return Whether(
      MatchesAnotherSource(target, kCaps | FI_DIRECTED_RECV, Pair::kConnected),
      "matches", "does not match");
}

Observation DirectedAtUnknown(const Target& target) {
  return Whether(
      MatchesAnotherSource(target, kCaps | FI_DIRECTED_RECV, Pair::kOneWay),
      "matches", "does not match", "quirks.unknown_sender_matches_any");
}

Observation DirectedWithoutCapability(const Target& target) {
  return Whether(MatchesAnotherSource(target, kCaps, Pair::kConnected),
                 "matches", "does not match");
}

Observation FirstSend(const Target& target) {
  Pair pair(target, {}, Pair::kUntried);
  pair.Expect();
  const auto send = [&] { return TaggedSend(pair.a, pair.to_b); };
  const ssize_t code = send();
  if (code != -FI_EAGAIN) {
    return {"returns " + ReturnText(code), "first_contact=immediate"};
  }
  if (Waiter(target, {&pair.a}).Post(send) == 0) {
    return {"-FI_EAGAIN until it polls", "first_contact=refuse-until-progress"};
  }
  return {"-FI_EAGAIN until the peer polls",
          "first_contact=refuse-until-peer-progress"};
}

// A profile cannot pretend that such a send arrived, and stays silent instead.
Observation AsFailure(const Fate& fate, absl::string_view field) {
  if (fate.ok()) return {fate.Text(), absl::StrCat(field, "=silence")};
  return fate.As(field, "dead_peer_errno");
}

Observation GoneBeforeContact(const Target& target) {
  RemotePair pair(target);
  pair.Dismiss();
  return AsFailure(pair.Send(), "no_listener");
}

Observation DeadPeer(const Target& target) {
  RemotePair pair(target);
  pair.Connect();
  pair.Kill();
  return AsFailure(pair.Send(), "dead_peer");
}

constexpr Probe kProbes[] = {
    {"av_map_values", MapValues},
    {"second_insert", SecondInsert},
    {"insert_after_remove", InsertAfterRemove},
    {"source_of_known_sender", KnownSource},
    {"source_of_unknown_sender", UnknownSource},
    {"other_source_known_sender", DirectedAtKnown},
    {"other_source_unknown_sender", DirectedAtUnknown},
    {"other_source_undirected", DirectedWithoutCapability},
    {"first_send", FirstSend},
    {"first_send_to_closed_peer", GoneBeforeContact},
    {"send_to_dead_peer", DeadPeer},
};

}  // namespace

std::span<const Probe> PeerProbes() { return kProbes; }

}  // namespace fisim::probe
