#include "sim/watch/check/words.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "sim/fabric/profile/names.h"

namespace fisim::check {

std::string CapNames(uint64_t caps) {
  return profile::JoinBits(profile::kCapNames, caps);
}

std::string FlagNames(uint64_t operation_flags) {
  return profile::JoinBits(profile::kOpFlagNames, operation_flags);
}

std::string ModeNames(uint64_t mode) {
  return profile::JoinBits(profile::kModeNames, mode);
}

std::string Hex(uint64_t value) { return absl::StrFormat("0x%x", value); }

std::string Counted(uint64_t count, absl::string_view noun) {
  if (count == 1) return absl::StrCat("1 ", noun);
  const bool ends_in_y = absl::ConsumeSuffix(&noun, "ry");
  return absl::StrCat(count, " ", noun, ends_in_y ? "ries" : "s");
}

std::string Listed(std::span<const std::string> items, size_t limit) {
  if (items.size() < 2) return items.empty() ? "" : items.front();
  const size_t shown = std::min(items.size() - 1, limit);
  return absl::StrCat(absl::StrJoin(items.first(shown), ", "), " and ",
                      items.size() == shown + 1
                          ? items.back()
                          : absl::StrCat(items.size() - shown, " more"));
}

absl::string_view BaseName(absl::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

std::string Badge(const Finding& finding) {
  return absl::StrCat(finding.error() ? "error[" : "warning[", finding.rule,
                      "]");
}

std::string Labelled(absl::string_view label, absl::string_view text) {
  return absl::StrFormat("  %-6s %s\n", label, text);
}

}  // namespace fisim::check
