// What the probes are written in: two endpoints, and the fate of an operation.
#ifndef SIM_FABRIC_PROFILE_PROBE_PAIR_H_
#define SIM_FABRIC_PROFILE_PROBE_PAIR_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "fisim/profile.h"
#include "sim/fabric/profile/probe/probe.h"
#include "sim/fabric/profile/probe/side.h"

namespace fisim::probe {

// The probes of each file.
std::span<const Probe> OfferProbes();
std::span<const Probe> MessageProbes();
std::span<const Probe> QueueProbes();
std::span<const Probe> MemoryProbes();
std::span<const Probe> AtomicProbes();
std::span<const Probe> PeerProbes();

// kProceed stands for success.
struct Fate {
  Reaction reaction = Reaction::kSilence;
  int error = 0;
  Entry entry{};

  bool ok() const { return reaction == Reaction::kProceed; }
  // "completes", "error FI_EIO", "returns -FI_EINVAL", "silence".
  std::string Text() const;
  // The same, and the profile's fields that would give it.
  Observation As(absl::string_view field, absl::string_view errno_field) const;
};

// Gives `if_true` or `if_false`, and sets a field that holds a bool.
Observation Whether(bool holds, absl::string_view if_true,
                    absl::string_view if_false, absl::string_view field = "");

using Call = absl::FunctionRef<ssize_t()>;

// Polls some endpoints while it waits.
class Waiter {
 public:
  Waiter(const Target& target, std::vector<Side*> sides)
      : patience_(target.patience), sides_(std::move(sides)) {}

  // False if no entry has come for as long as the target's patience.
  bool Until(absl::FunctionRef<bool()> done) const;
  // Repeats the call while it returns -FI_EAGAIN.
  ssize_t Post(Call call) const;
  // Takes the next entry.
  Fate Next(std::deque<Entry>& entries) const;
  // Posts, and waits for the next entry.
  Fate Try(Call call, std::deque<Entry>& entries) const;

 private:
  absl::Duration patience_;
  std::vector<Side*> sides_;
};

ssize_t TaggedSend(Side& from, fi_addr_t to, size_t size = 8, uint64_t tag = 0);
ssize_t TaggedRecv(Side& side, size_t size = 8, uint64_t tag = 0,
                   fi_addr_t from = FI_ADDR_UNSPEC);

// `a` transmits to `b`.
struct Pair : Waiter {
  enum Acquaintance : uint8_t {
    kConnected,  // Each is in the other's AV, and a message has passed.
    kUntried,    // Nothing has been sent yet.
    kOneWay,     // Nor is `a` in the AV of `b`.
  };

  Pair(const Target& target, const Setup& setup = {},
       Acquaintance acquaintance = kConnected)
      : Pair(target, setup, setup, acquaintance) {}
  Pair(const Target& target, const Setup& of_a, const Setup& of_b,
       Acquaintance acquaintance);

  // A tagged send, and its fate at the sender.
  Fate Send(size_t size = 8, uint64_t tag = 0);
  // Posts a tagged receive, or abandons the probe.
  void Expect(size_t size = 8, uint64_t tag = 0,
              fi_addr_t from = FI_ADDR_UNSPEC);
  Fate Received() { return Next(b.received); }
  // Whether one more message gets through, after whatever has happened.
  bool StillWorks();

  Side a;
  Side b;
  fi_addr_t to_b = FI_ADDR_NOTAVAIL;
  fi_addr_t to_a = FI_ADDR_NOTAVAIL;
};

}  // namespace fisim::probe

#endif  // SIM_FABRIC_PROFILE_PROBE_PAIR_H_
