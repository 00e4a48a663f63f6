// A result as bytes, to pass from a child to its parent.
#ifndef SIM_TOOL_SEARCH_JSON_H_
#define SIM_TOOL_SEARCH_JSON_H_

#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "sim/tool/search/trial.h"

namespace fisim::search {

std::string Encode(const Result& result);
std::optional<Result> Decode(absl::string_view bytes);

// `bytes`, with U+FFFD in place of what is not UTF-8.
std::string AsUtf8(absl::string_view bytes);

}  // namespace fisim::search

#endif  // SIM_TOOL_SEARCH_JSON_H_
