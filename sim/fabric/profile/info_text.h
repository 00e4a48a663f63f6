// Reads what `fi_info -v` and fi_tostr print, in releases 1.5 to 2.6, as it
// arrives in a mail or a bug report: quoted, indented, wrapped, among other
// text.
#ifndef SIM_FABRIC_PROFILE_INFO_TEXT_H_
#define SIM_FABRIC_PROFILE_INFO_TEXT_H_

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace fisim::profile {

struct InfoValue {
  std::string text;
  size_t line;
};

// One fi_info, by keys such as "caps" and "fi_tx_attr.size".
using InfoEntry = std::map<std::string, InfoValue>;

std::vector<InfoEntry> ParseInfoText(absl::string_view text);

}  // namespace fisim::profile

#endif  // SIM_FABRIC_PROFILE_INFO_TEXT_H_
