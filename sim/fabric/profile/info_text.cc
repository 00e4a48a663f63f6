#include "sim/fabric/profile/info_text.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace fisim::profile {
namespace {

// What mail programs, code blocks and launchers' rank labels put before a line.
// No key starts with any of these.
constexpr absl::string_view kMargin = " \t>|#`[]0123456789:";

absl::string_view WithoutMargin(absl::string_view line) {
  line.remove_prefix(std::min(line.size(), line.find_first_not_of(kMargin)));
  return line;
}

bool IsKey(absl::string_view word) {
  return !word.empty() && std::all_of(word.begin(), word.end(), [](char c) {
    return absl::ascii_islower(c) || c == '_';
  });
}

bool IsSection(absl::string_view key) {
  return (absl::StartsWith(key, "fi_") && absl::EndsWith(key, "_attr")) ||
         key == "nic" || key == "nic_fid" || key == "fid_nic";
}

bool IsOpenList(absl::string_view text) {
  return absl::StartsWith(text, "[") && !absl::StrContains(text, ']');
}

}  // namespace

std::vector<InfoEntry> ParseInfoText(absl::string_view text) {
  const std::string plain =
      absl::StrReplaceAll(text, {{"\xef\xbb\xbf", ""},  // Byte order mark.
                                 {"\xc2\xa0", " "},     // No-break space.
                                 {"\r\n", "\n"},
                                 {"\r", "\n"}});
  std::vector<InfoEntry> entries;
  std::string section;
  std::string* open_list = nullptr;
  size_t number = 0;
  // Indentation does not survive pasting, so only the order of lines counts.
  for (const absl::string_view raw : absl::StrSplit(plain, '\n')) {
    ++number;
    const absl::string_view line = WithoutMargin(raw);
    const size_t colon = line.find(':');
    const absl::string_view key = line.substr(0, colon);
    if (colon == absl::string_view::npos || !IsKey(key)) {
      if (open_list != nullptr) {
        const absl::string_view more =
            line.empty() && absl::StrContains(raw, ']') ? "]" : line;
        absl::StrAppend(open_list, " ", more);
        if (absl::StrContains(more, ']')) open_list = nullptr;
      }
      continue;
    }
    open_list = nullptr;
    const bool past_domain = section != "fi_tx_attr" &&
                             section != "fi_rx_attr" &&
                             section != "fi_domain_attr" && !section.empty();
    if (entries.empty() || key == "fi_info" || (key == "caps" && past_domain)) {
      entries.emplace_back();
      section.clear();
    }
    if (IsSection(key)) {
      section = std::string(key);
    } else if (key != "fi_info") {
      InfoValue& value =
          entries.back()[section.empty() ? std::string(key)
                                         : absl::StrCat(section, ".", key)];
      value = {std::string(absl::StripAsciiWhitespace(line.substr(colon + 1))),
               number};
      if (IsOpenList(value.text)) open_list = &value.text;
    }
  }
  // Prose may have colons too.
  std::erase_if(entries, [](const InfoEntry& entry) {
    return !entry.contains("caps") &&
           std::none_of(entry.begin(), entry.end(), [](const auto& field) {
             return absl::StartsWith(field.first, "fi_");
           });
  });
  return entries;
}

}  // namespace fisim::profile
