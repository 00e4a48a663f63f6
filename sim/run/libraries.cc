#include "sim/run/libraries.h"

#include <link.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace fisim::run {

Libraries LoadedLibraries() {
  Libraries libraries;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* out) {
        static_cast<Libraries*>(out)->insert(
            std::filesystem::path(library->dlpi_name).filename());
        return 0;
      },
      &libraries);
  return libraries;
}

bool Has(const Libraries& libraries, absl::string_view name) {
  return std::ranges::any_of(libraries, [&](const std::string& file) {
    return absl::StartsWith(file + ".", absl::StrCat(name, "."));
  });
}

}  // namespace fisim::run
