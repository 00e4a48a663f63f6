// The shared libraries of a process, by which its client is known.
#ifndef SIM_RUN_LIBRARIES_H_
#define SIM_RUN_LIBRARIES_H_

#include <set>
#include <string>

#include "absl/strings/string_view.h"

namespace fisim::run {

// File names, without their folders.
using Libraries = std::set<std::string>;

Libraries LoadedLibraries();

// As in a suppression, the rest of a library's version may be left out.
bool Has(const Libraries& libraries, absl::string_view name);

}  // namespace fisim::run

#endif  // SIM_RUN_LIBRARIES_H_
