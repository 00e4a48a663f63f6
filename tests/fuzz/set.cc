// FI_SIM_SET: it gives a profile that a file can hold, or changes nothing.

#include "tests/fuzz/profiles.h"

namespace fisim::fuzz {

bool Try(absl::string_view text) {
  static const std::string unchanged = profile::WriteChanges({}, {});
  Profile changed;
  if (!OverrideProfile(text, changed).ok()) {
    Require(profile::WriteChanges(changed, {}) == unchanged,
            "a mistake changes nothing", text);
    return false;
  }
  RequireMeans(profile::WriteProfile(changed), changed);
  return true;
}

}  // namespace fisim::fuzz
