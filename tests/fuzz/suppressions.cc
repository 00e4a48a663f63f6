// Files of suppressions: a mistake suppresses nothing, and any entry can be
// matched. The text is given as a file, since a file cannot name others.

#include "sim/watch/check/suppressions.h"

#include <sys/mman.h>

#include <fstream>

#include "absl/strings/str_cat.h"
#include "tests/fuzz/fuzz.h"

namespace fisim::fuzz {

bool Try(absl::string_view text) {
  static const std::string path =
      absl::StrCat("/proc/self/fd/", memfd_create("suppressions", 0));
  std::ofstream(path) << text;
  check::Suppressions suppressions;
  const bool accepted = suppressions.Add("@" + path).ok();
  const CallSite frame{
      .file = "src/pool.cc", .function = "Pool::Free", .library = "libmpi.so"};
  const bool covered = suppressions.Cover("object-leaked") ||
                       suppressions.Cover("object-leaked", {&frame, 1});
  Require(accepted || !covered, "a mistake suppresses nothing", text);
  return accepted;
}

}  // namespace fisim::fuzz
