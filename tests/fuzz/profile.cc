// Profile files: what `fi_sim profile show` prints means the same profile.

#include "tests/fuzz/profiles.h"

namespace fisim::fuzz {

bool Try(absl::string_view text) {
  const absl::StatusOr<Profile> read = ReadProfile(text);
  if (read.ok()) RequireMeans(profile::WriteProfile(*read), *read);
  return read.ok();
}

}  // namespace fisim::fuzz
