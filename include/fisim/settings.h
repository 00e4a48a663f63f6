// The dials of a run. Each is also a libfabric parameter, FI_SIM_<NAME>.
#ifndef FISIM_SETTINGS_H_
#define FISIM_SETTINGS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"

namespace fisim {

struct Settings {
  // Which of the legal behaviours happen. With none, the run is calm.
  std::optional<uint64_t> seed;
  // A built-in profile's name, or the path of a profile.
  std::string profile = "default";
  // A fault script.
  std::string faults;
  bool check = true;
  // The processes that can reach each other share a job.
  std::string job = "default";
  // What reports call this process; empty for its launcher's rank.
  std::string name;
  // The simulated host that this process runs on; empty for one of its own.
  std::string host;
};

// The settings that the FI_SIM_ variables give.
absl::StatusOr<Settings> SettingsFromEnvironment();

}  // namespace fisim

#endif  // FISIM_SETTINGS_H_
