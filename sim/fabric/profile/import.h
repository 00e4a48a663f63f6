// Makes a profile from the output of `fi_info -v`.
//
// That output gives attributes alone. The behaviours come from the built-in
// profile of the same provider, or else from `default`.
#ifndef SIM_FABRIC_PROFILE_IMPORT_H_
#define SIM_FABRIC_PROFILE_IMPORT_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "fisim/profile.h"

namespace fisim::profile {

struct ImportOptions {
  // Of the entries to use. By default, those of the first entry's provider.
  std::string provider;
  std::string fabric;
  // The profile to extend, if not the provider's own.
  std::string base;
};

struct Imported {
  std::string provider;  // Of the entries that were used.
  Profile base;
  Profile profile;
  // What was left out or changed to fit the simulator.
  std::vector<std::string> notes;
};

absl::StatusOr<Imported> Import(absl::string_view text,
                                const ImportOptions& options = {});

// A profile file, with the notes as comments.
std::string WriteImported(const Imported& imported);

}  // namespace fisim::profile

#endif  // SIM_FABRIC_PROFILE_IMPORT_H_
