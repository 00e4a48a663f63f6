// What the targets that end in a profile share.
#ifndef TESTS_FUZZ_PROFILES_H_
#define TESTS_FUZZ_PROFILES_H_

#include <string>

#include "absl/algorithm/container.h"
#include "fisim/profile.h"
#include "sim/fabric/profile/file.h"
#include "tests/fuzz/fuzz.h"

namespace fisim::fuzz {

// It may extend only a built-in profile, so that no input has a file opened.
inline absl::StatusOr<Profile> ReadProfile(absl::string_view text) {
  return profile::ParseProfile(
      text, "input", "input",
      [](absl::string_view base) -> absl::StatusOr<Profile> {
        if (absl::c_linear_search(BuiltInProfiles(), base)) {
          return LoadProfile(base);
        }
        return absl::NotFoundError("not built in");
      });
}

inline void RequireMeans(const std::string& file, const Profile& profile) {
  Require(ValidateProfile(profile), "an accepted profile is valid");
  const absl::StatusOr<Profile> again = ReadProfile(file);
  Require(again.status(), "a written profile is read back");
  Require(profile::WriteProfile(*again) == profile::WriteProfile(profile),
          "a written profile is the same when read back", file);
}

}  // namespace fisim::fuzz

#endif  // TESTS_FUZZ_PROFILES_H_
