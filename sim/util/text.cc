#include "sim/util/text.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"

namespace fisim::util {

std::optional<uint64_t> ParseUnsigned(absl::string_view text) {
  uint64_t number = 0;
  const bool parsed = absl::StartsWithIgnoreCase(text, "0x")
                          ? absl::SimpleHexAtoi(text, &number)
                          : absl::SimpleAtoi(text, &number);
  return parsed ? std::optional(number) : std::nullopt;
}

std::optional<absl::Duration> ParseSpan(absl::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  absl::Duration span;
  const bool parsed = absl::ParseDuration(text, &span) ||
                      absl::ParseDuration(absl::StrCat(text, "s"), &span);
  return parsed && span > absl::ZeroDuration() ? std::optional(span)
                                               : std::nullopt;
}

std::string FormatAddress(uint32_t ip, uint16_t port) {
  return absl::StrCat(ip >> 24, ".", ip >> 16 & 0xff, ".", ip >> 8 & 0xff, ".",
                      ip & 0xff, ":", port);
}

std::string Quote(absl::string_view text) {
  return absl::StrCat("\"", absl::Utf8SafeCEscape(text), "\"");
}

bool Unquote(absl::string_view quoted, std::string& text) {
  return absl::ConsumePrefix(&quoted, "\"") &&
         absl::ConsumeSuffix(&quoted, "\"") && absl::CUnescape(quoted, &text);
}

std::string FormatTable(std::span<const Row> rows) {
  std::vector<int> widths(rows.front().size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], static_cast<int>(row[i].size()));
    }
  }
  std::string table;
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      absl::StrAppendFormat(&table, "%-*s  ", widths[i], row[i]);
    }
    absl::StripTrailingAsciiWhitespace(&table);
    table += "\n";
  }
  return table;
}

}  // namespace fisim::util
