// The output of fi_info: the file that is made of it means what was imported.

#include "sim/fabric/profile/import.h"
#include "tests/fuzz/profiles.h"

namespace fisim::fuzz {

bool Try(absl::string_view text) {
  const absl::StatusOr<profile::Imported> read = profile::Import(text);
  if (read.ok()) RequireMeans(profile::WriteImported(*read), read->profile);
  return read.ok();
}

}  // namespace fisim::fuzz
