#include "sim/run/setup.h"

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "sim/profile/load.h"

namespace fisim::run {

absl::StatusOr<Profile> ProfileOf(const Settings& settings) {
  if (!settings.as.empty()) {
    const absl::StatusOr<Profile> real =
        profile::LoadImpersonation(settings.as);
    if (!real.ok()) return real.status();
  }
  absl::StatusOr<Profile> profile = LoadProfile(settings.profile);
  if (!profile.ok() || settings.set.empty()) return profile;
  if (absl::Status status = OverrideProfile(settings.set, *profile);
      !status.ok()) {
    return status;
  }
  return profile;
}

std::string ImpersonationNotice(const Settings& settings) {
  return absl::StrCat("fi_sim: '", settings.as,
                      "' is simulated in this run: no hardware is used\n");
}

void PrependToProviderPath(const std::string& directory) {
  absl::string_view others =
      absl::NullSafeStringView(getenv("FI_PROVIDER_PATH"));
  // A leading @ asks libfabric to keep to the order of the directories.
  const bool ordered = absl::ConsumePrefix(&others, "@");
  const std::string path = absl::StrCat(ordered ? "@" : "", directory,
                                        others.empty() ? "" : ":", others);
  setenv("FI_PROVIDER_PATH", path.c_str(), 1);
}

}  // namespace fisim::run
