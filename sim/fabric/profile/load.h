// Finds profiles: those built into the plugin, and users' files. LoadProfile,
// the way in for most callers, is declared in fisim/profile.h.
#ifndef SIM_FABRIC_PROFILE_LOAD_H_
#define SIM_FABRIC_PROFILE_LOAD_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "fisim/profile.h"

namespace fisim::profile {

// The profile that `--as name` implies. Its `provider` is the name to answer
// under, which for "efa-direct" is "efa".
absl::StatusOr<Profile> LoadImpersonation(absl::string_view name);

// A profile, or fi_info's output. Refuses one of more than 16 MiB.
absl::StatusOr<std::string> ReadTextFile(const std::string& path);

}  // namespace fisim::profile

#endif  // SIM_FABRIC_PROFILE_LOAD_H_
