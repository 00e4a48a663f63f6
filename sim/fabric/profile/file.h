// Profiles as TOML text.
//
//   extends = "gni"
//   tx_size = 64
//   caps = ["-FI_ATOMIC"]
//
//   [quirks]
//   cq_data_needs_rma_event = false
#ifndef SIM_FABRIC_PROFILE_FILE_H_
#define SIM_FABRIC_PROFILE_FILE_H_

#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "fisim/profile.h"

namespace fisim::profile {

// Errors start with `origin` and the line. `load` finds the profile that the
// text extends; `name` is the profile's own unless the text gives one.
absl::StatusOr<Profile> ParseProfile(
    absl::string_view text, absl::string_view origin, absl::string_view name,
    absl::FunctionRef<absl::StatusOr<Profile>(absl::string_view)> load);

// Every field, each under a comment.
std::string WriteProfile(const Profile& profile);

// A file that extends the built-in `base`, with the fields that differ from it.
std::string WriteChanges(const Profile& profile, const Profile& base);

// What each probe saw, by the probe's name. A profile file may end with such a
// record, which changes no field.
using Observations = std::vector<std::pair<std::string, std::string>>;
std::string WriteObservations(const Observations& observations);

}  // namespace fisim::profile

#endif  // SIM_FABRIC_PROFILE_FILE_H_
