#include "sim/fabric/profile/probe/pair.h"

#include <rdma/fi_tagged.h>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "sim/fabric/profile/names.h"

namespace fisim::probe {

std::string Fate::Text() const {
  switch (reaction) {
    case Reaction::kProceed:
      return "completes";
    case Reaction::kRefuse:
      return "keeps returning -FI_EAGAIN";
    case Reaction::kErrorReturn:
      return "returns " + ReturnText(-error);
    case Reaction::kErrorEntry:
      return "error " + profile::NameOf(profile::kErrnoNames, error);
    case Reaction::kSilence:
      break;
  }
  return "silence";
}

Observation Fate::As(absl::string_view field,
                     absl::string_view errno_field) const {
  std::string assignments =
      absl::StrCat(field, "=",
                   profile::NameOf(profile::kReactionNames,
                                   static_cast<uint64_t>(reaction)));
  if (error != 0) {
    absl::StrAppend(&assignments, ",", errno_field, "=",
                    profile::NameOf(profile::kErrnoNames, error));
  }
  return {Text(), assignments};
}

Observation Whether(bool holds, absl::string_view if_true,
                    absl::string_view if_false, absl::string_view field) {
  return {std::string(holds ? if_true : if_false),
          field.empty() ? "" : absl::StrCat(field, holds ? "=true" : "=false")};
}

bool Waiter::Until(absl::FunctionRef<bool()> done) const {
  // Patience is counted in naps, so that on a busy host it lasts longer.
  constexpr absl::Duration kNap = absl::Milliseconds(1);
  constexpr int kPollsPerNap = 8;
  for (absl::Duration quiet; quiet < patience_; quiet += kNap) {
    for (int i = 0; i < kPollsPerNap; ++i) {
      if (done()) return true;
      for (Side* side : sides_) {
        if (side->Poll()) quiet = absl::ZeroDuration();
      }
    }
    absl::SleepFor(kNap);
  }
  return done();
}

ssize_t Waiter::Post(Call call) const {
  ssize_t code = 0;
  Until([&] { return (code = call()) != -FI_EAGAIN; });
  return code;
}

Fate Waiter::Next(std::deque<Entry>& entries) const {
  if (!Until([&] { return !entries.empty(); })) return {};
  const Entry entry = entries.front();
  entries.pop_front();
  return {entry.error != 0 ? Reaction::kErrorEntry : Reaction::kProceed,
          entry.error, entry};
}

Fate Waiter::Try(Call call, std::deque<Entry>& entries) const {
  const ssize_t code = Post(call);
  if (code == -FI_EAGAIN) return {Reaction::kRefuse};
  if (code < 0) return {Reaction::kErrorReturn, static_cast<int>(-code)};
  return Next(entries);
}

ssize_t TaggedSend(Side& from, fi_addr_t to, size_t size, uint64_t tag) {
  return fi_tsend(from.ep(), from.out(), size, from.desc(), to, tag,
                  from.NewContext());
}

ssize_t TaggedRecv(Side& side, size_t size, uint64_t tag, fi_addr_t from) {
  return fi_trecv(side.ep(), side.in(), size, side.desc(), from, tag, 0,
                  side.NewContext());
}

Pair::Pair(const Target& target, const Setup& of_a, const Setup& of_b,
           Acquaintance acquaintance)
    : Waiter(target, {&a, &b}), a(target, of_a), b(target, of_b) {
  to_b = a.Insert(b.Address());
  if (acquaintance != kOneWay) to_a = b.Insert(a.Address());
  if (acquaintance == kConnected && !StillWorks()) {
    throw Abandoned{"no message gets through"};
  }
}

Fate Pair::Send(size_t size, uint64_t tag) {
  return Try([&] { return TaggedSend(a, to_b, size, tag); }, a.transmitted);
}

void Pair::Expect(size_t size, uint64_t tag, fi_addr_t from) {
  const ssize_t code = Post([&] { return TaggedRecv(b, size, tag, from); });
  if (code != 0) throw Abandoned{"fi_trecv returns " + ReturnText(code)};
}

bool Pair::StillWorks() {
  constexpr uint64_t kTag = 99;
  a.transmitted.clear();
  b.received.clear();
  Expect(8, kTag);
  return Send(8, kTag).ok() && Received().ok();
}

}  // namespace fisim::probe
