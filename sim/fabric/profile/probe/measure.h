// Makes a profile of a running provider.
#ifndef SIM_FABRIC_PROFILE_PROBE_MEASURE_H_
#define SIM_FABRIC_PROFILE_PROBE_MEASURE_H_

#include <span>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sim/fabric/profile/probe/probe.h"

namespace fisim::probe {

// A profile file: the provider's attributes, the behaviours that the probes
// settled, and a record of all that they saw. `report` hears each probe's name
// and what it saw, as it ends. Forks, as Observe does.
absl::StatusOr<std::string> Measure(
    Target target, std::span<const Probe> probes,
    absl::FunctionRef<void(absl::string_view, absl::string_view)> report);

}  // namespace fisim::probe

#endif  // SIM_FABRIC_PROFILE_PROBE_MEASURE_H_
