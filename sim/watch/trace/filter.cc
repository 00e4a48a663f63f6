#include "sim/watch/trace/filter.h"

#include <algorithm>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "sim/util/text.h"

namespace fisim::trace {

absl::StatusOr<Filter> Filter::Parse(absl::string_view text) {
  Filter filter;
  if (absl::StripAsciiWhitespace(text) == "all") return filter;
  absl::string_view key;
  for (absl::string_view value :
       absl::StrSplit(text, absl::ByAnyChar(", \t\r\n"), absl::SkipEmpty())) {
    if (const size_t equals = value.find('='); equals != value.npos) {
      key = value.substr(0, equals);
      value.remove_prefix(equals + 1);
    }
    if (absl::Status status = filter.Add(key, value); !status.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat("FI_SIM_LOG: ", status.message()));
    }
  }
  return filter;
}

absl::Status Filter::Add(absl::string_view key, absl::string_view value) {
  if (key == "endpoint" && !value.empty()) {
    endpoints_.emplace_back(value);
  } else if (key == "tag") {
    const std::optional<uint64_t> tag = util::ParseUnsigned(value);
    if (!tag) {
      return absl::InvalidArgumentError(
          absl::StrCat("'", value, "' is not a tag, such as 42 or 0x2a"));
    }
    tags_.insert(*tag);
  } else if (key == "event") {
    const std::optional<api::Event::Type> type = TypeNamed(value);
    if (!type) {
      return absl::InvalidArgumentError(absl::StrCat(
          "'", value, "' is not one of the events: ", ListOfTypes()));
    }
    types_.insert(*type);
  } else {
    return absl::InvalidArgumentError(absl::StrCat(
        "expected all, endpoint=NAME, tag=TAG or event=KIND, and got '", key,
        key.empty() ? "" : "=", value, "'"));
  }
  return absl::OkStatus();
}

bool Filter::HasTag(const Entry& entry) {
  const std::pair operation(entry.object, entry.number);
  if (entry.tag && tags_.contains(*entry.tag)) {
    if (entry.number != 0) followed_.insert(operation);
    return true;
  }
  // A post that follows a refusal has the same number, but is another one.
  const bool ends =
      entry.type == api::Event::kRead || entry.type == api::Event::kFinish;
  if (ends || entry.type == api::Event::kPost) {
    return followed_.erase(operation) != 0 && ends;
  }
  return followed_.contains(operation);
}

bool Filter::Passes(const Entry& entry) {
  const auto names_object = [&](const std::string& name) {
    return entry.object == name || absl::StartsWith(entry.object, name + "/");
  };
  return (endpoints_.empty() ||
          std::ranges::any_of(endpoints_, names_object)) &&
         (tags_.empty() || HasTag(entry)) &&
         (types_.empty() || types_.contains(entry.type));
}

}  // namespace fisim::trace
