// Small pieces of reading and writing that several packages share.
#ifndef SIM_UTIL_TEXT_H_
#define SIM_UTIL_TEXT_H_

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace fisim::util {

// Decimal, or hexadecimal after "0x".
std::optional<uint64_t> ParseUnsigned(absl::string_view text);

// A positive time: "500ms", or a number of seconds.
std::optional<absl::Duration> ParseSpan(absl::string_view text);

// "240.0.0.1:7910". Both are in host byte order.
std::string FormatAddress(uint32_t ip, uint16_t port);

// In double quotes, with C's escapes, and back.
std::string Quote(absl::string_view text);
bool Unquote(absl::string_view quoted, std::string& text);

using Row = std::vector<std::string>;

// Left-aligned columns, two spaces apart. No row is longer than the first.
std::string FormatTable(std::span<const Row> rows);

}  // namespace fisim::util

#endif  // SIM_UTIL_TEXT_H_
