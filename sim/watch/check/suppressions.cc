#include "sim/watch/check/suppressions.h"

#include <fnmatch.h>

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "sim/fabric/profile/names.h"
#include "sim/util/file.h"
#include "sim/watch/check/rule.h"
#include "sim/watch/check/words.h"

namespace fisim::check {
namespace {

constexpr size_t kMaxFileBytes = size_t{1} << 20;

bool Matches(const std::string& pattern, absl::string_view text) {
  return fnmatch(pattern.c_str(), std::string(text).c_str(), 0) == 0;
}

// A library is also known without its version, and a function without its
// namespaces.
bool IsPlace(const std::string& pattern, const CallSite& frame) {
  return Matches(pattern, frame.function) ||
         Matches("*::" + pattern, frame.function) ||
         Matches(pattern, frame.file) || Matches("*/" + pattern, frame.file) ||
         Matches(pattern, frame.library) ||
         Matches(pattern + ".*", frame.library);
}

std::string Shown(absl::string_view text) {
  constexpr size_t kLongest = 60;
  return absl::CHexEscape(text.substr(0, kLongest));
}

std::string Trimmed(absl::string_view text) {
  return std::string(absl::StripAsciiWhitespace(text));
}

}  // namespace

absl::Status CheckRuleExists(absl::string_view pattern) {
  std::vector<absl::string_view> ids;
  for (const Rule& rule : kRules) {
    if (Matches(std::string(pattern), rule.id)) return absl::OkStatus();
    ids.emplace_back(rule.id);
  }
  return absl::InvalidArgumentError(
      absl::StrCat("there is no rule \"", Shown(pattern), "\"; did you mean \"",
                   profile::Nearest(pattern, ids), "\"?"));
}

absl::Status Suppressions::Parse(absl::string_view entries, bool may_name_files,
                                 std::vector<Entry>& parsed) {
  absl::ConsumePrefix(&entries, "\xef\xbb\xbf");
  for (absl::string_view line :
       absl::StrSplit(entries, absl::ByAnyChar("\r\n"))) {
    for (absl::string_view entry : absl::StrSplit(
             line.substr(0, line.find('#')), ',', absl::SkipWhitespace())) {
      const std::pair<absl::string_view, absl::string_view> parts =
          absl::StrSplit(entry, absl::MaxSplits('@', 1));
      Entry added{Trimmed(parts.first), Trimmed(parts.second)};
      if (added.place.empty() && absl::StrContains(entry, '@')) {
        return absl::InvalidArgumentError(absl::StrCat(
            "\"", Shown(Trimmed(entry)), "\" names no place after its @"));
      }
      if (!added.rule.empty() || !may_name_files) {
        absl::Status status = CheckRuleExists(added.rule);
        if (!status.ok()) return status;
        parsed.push_back(std::move(added));
        continue;
      }
      const auto text = util::ReadTextFile(added.place, kMaxFileBytes);
      if (!text.ok()) return text.status();
      if (absl::Status status = Parse(*text, false, parsed); !status.ok()) {
        return absl::InvalidArgumentError(
            absl::StrCat(added.place, ": ", status.message()));
      }
    }
  }
  return absl::OkStatus();
}

absl::Status Suppressions::Add(absl::string_view entries) {
  std::vector<Entry> parsed;
  absl::Status status = Parse(entries, true, parsed);
  if (status.ok())
    entries_.insert(entries_.end(), parsed.begin(), parsed.end());
  return status;
}

std::string Suppressions::Text() const {
  std::string text;
  for (const Entry& entry : entries_) {
    absl::StrAppend(&text, text.empty() ? "" : ",", entry.rule,
                    entry.place.empty() ? "" : "@", entry.place);
  }
  return text;
}

bool Suppressions::Cover(const char* rule) const {
  return std::ranges::any_of(entries_, [rule](const Entry& entry) {
    return entry.place.empty() && Matches(entry.rule, rule);
  });
}

bool Suppressions::Cover(const char* rule,
                         std::span<const CallSite> frames) const {
  return std::ranges::any_of(entries_, [&](const Entry& entry) {
    return !entry.place.empty() && Matches(entry.rule, rule) &&
           std::ranges::any_of(frames, [&entry](const CallSite& frame) {
             return IsPlace(entry.place, frame);
           });
  });
}

}  // namespace fisim::check
