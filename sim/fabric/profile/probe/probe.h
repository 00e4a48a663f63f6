// Finds out how a provider behaves, by trying things on endpoints of this host.
//
// Probes break libfabric's rules on purpose. Each runs in a process of its own
// and is bounded in time, so a hang or a crash is only one more observation.
#ifndef SIM_FABRIC_PROFILE_PROBE_PROBE_H_
#define SIM_FABRIC_PROFILE_PROBE_PROBE_H_

#include <rdma/fabric.h>

#include <cstdint>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace fisim::probe {

inline constexpr uint32_t kApiVersion = FI_VERSION(1, 12);
inline constexpr absl::string_view kNotOffered = "not offered";

struct Target {
  std::string provider;  // In full: "verbs;ofi_rxm".
  std::string domain;    // Empty for the first.
  // How long nothing must happen before it counts as silence.
  absl::Duration patience = absl::Milliseconds(500);
  // How long a probe may take before it counts as a hang.
  absl::Duration timeout = absl::Seconds(30);
};

struct Observation {
  std::string seen;  // In a few words: "error FI_EACCES".
  // What that means for a profile, as OverrideProfile reads it.
  std::string assignments;
};

struct Probe {
  absl::string_view name;
  Observation (*run)(const Target&);
};

std::span<const Probe> AllProbes();

// These fork. The caller must have no other threads, and no open fabric.
Observation Observe(const Probe& probe, const Target& target);
// What `fi_info -v` shows of the target, or of the utility provider over it if
// it has no FI_EP_RDM of its own.
absl::StatusOr<std::string> Describe(const Target& target);

}  // namespace fisim::probe

#endif  // SIM_FABRIC_PROFILE_PROBE_PROBE_H_
