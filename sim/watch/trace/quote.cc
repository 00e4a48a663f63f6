#include "sim/watch/trace/quote.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"

namespace fisim::trace {

std::string Quote(absl::string_view text) {
  if (PlainLength(text) == text.size()) return absl::StrCat("\"", text, "\"");
  return nlohmann::json(std::string(text))
      .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

size_t PlainLength(absl::string_view text) {
  const auto is_plain = [](char c) {
    return c >= ' ' && c <= '~' && c != '"' && c != '\\';
  };
  return std::ranges::find_if_not(text, is_plain) - text.begin();
}

}  // namespace fisim::trace
