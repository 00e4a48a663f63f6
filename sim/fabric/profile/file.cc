#include "sim/fabric/profile/file.h"

#include <toml++/toml.h>

#include <algorithm>
#include <sstream>
#include <string_view>
#include <variant>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sim/fabric/profile/fields.h"

namespace fisim::profile {
namespace {

constexpr std::string_view kExtends = "extends";
constexpr std::string_view kObserved = "observed";
// toml++ bounds the depth of values, but overflows the stack on a.a.a.a...
constexpr int kMostDots = 2000;

struct Entry {
  std::string key;
  const toml::node* node;

  size_t line() const { return node->source().begin.line; }
};

std::vector<Entry> EntriesInFileOrder(const toml::table& root) {
  std::vector<Entry> entries;
  for (const auto& [key, node] : root) {
    if (key == kExtends || (key == kObserved && node.is_table())) continue;
    if (!node.is_table()) {
      entries.push_back({std::string(key.str()), &node});
      continue;
    }
    for (const auto& [inner_key, inner] : *node.as_table()) {
      entries.push_back(
          {std::string(key.str()).append(".").append(inner_key.str()), &inner});
    }
  }
  std::sort(entries.begin(), entries.end(),
            [](const Entry& a, const Entry& b) { return a.line() < b.line(); });
  return entries;
}

std::string ToToml(const toml::node& node) {
  std::ostringstream text;
  text << toml::toml_formatter(node, toml::format_flags::allow_unicode_strings);
  return text.str();
}

std::string Quote(const std::string& text) { return ToToml(toml::value(text)); }

// What no field can hold becomes its own text, which the field then refuses.
std::string ToWord(const toml::node& node) {
  return node.is_string() ? node.as_string()->get() : ToToml(node);
}

Value ToValue(const toml::node& node) {
  if (node.is_boolean()) return node.as_boolean()->get();
  if (node.is_integer()) return node.as_integer()->get();
  if (!node.is_array()) return ToWord(node);
  Words words;
  for (const toml::node& item : *node.as_array()) words.push_back(ToWord(item));
  return words;
}

absl::Status ErrorAt(absl::string_view origin, size_t line,
                     absl::string_view message) {
  return absl::InvalidArgumentError(
      absl::StrCat(origin, ":", line, ": ", message));
}

std::string Assignment(absl::string_view key, const Value& value) {
  if (const auto* text = std::get_if<std::string>(&value)) {
    return absl::StrCat(key, " = ", Quote(*text), "\n");
  }
  const auto* words = std::get_if<Words>(&value);
  if (words == nullptr) return absl::StrCat(key, " = ", ToText(value), "\n");

  constexpr size_t kWidth = 80;
  Words quoted;
  for (const std::string& word : *words) quoted.push_back(Quote(word));
  std::string line =
      absl::StrCat(key, " = [", absl::StrJoin(quoted, ", "), "]\n");
  if (line.size() <= kWidth) return line;
  std::string lines = absl::StrCat(key, " = [\n");
  line = " ";
  for (const std::string& word : quoted) {
    if (line.size() + word.size() + 2 > kWidth) {
      absl::StrAppend(&lines, std::exchange(line, " "), "\n");
    }
    absl::StrAppend(&line, " ", word, ",");
  }
  return absl::StrCat(lines, line, "\n]\n");
}

// With a `base`, only what differs from it, and no comments.
std::string WriteFields(const Profile& profile, const Profile* base) {
  std::string text;
  absl::string_view open_table;
  for (const Field& field : Fields()) {
    const Value value = field.get(profile);
    if (base != nullptr && value == field.get(*base)) continue;
    absl::string_view key = field.name;
    if (const size_t dot = key.find('.'); dot != absl::string_view::npos) {
      if (key.substr(0, dot) != open_table) {
        open_table = key.substr(0, dot);
        absl::StrAppend(&text, "\n[", open_table, "]\n");
      }
      key.remove_prefix(dot + 1);
    }
    if (base == nullptr) absl::StrAppend(&text, "# ", field.help, "\n");
    text += Assignment(key, value);
  }
  return text;
}

}  // namespace

absl::StatusOr<Profile> ParseProfile(
    absl::string_view text, absl::string_view origin, absl::string_view name,
    absl::FunctionRef<absl::StatusOr<Profile>(absl::string_view)> load) {
  if (std::ranges::count(text, '.') > kMostDots) {
    return ErrorAt(origin, 1,
                   absl::StrCat("a profile may have at most ", kMostDots,
                                " dots, since those nest its keys"));
  }
  toml::table root;
  try {
    root = toml::parse(std::string_view(text.data(), text.size()));
  } catch (const toml::parse_error& error) {
    return ErrorAt(origin, error.source().begin.line, error.what());
  }
  // As a command leaves it that failed with its output redirected.
  if (root.empty()) return ErrorAt(origin, 1, "the profile is empty");

  Profile profile;
  if (const toml::node* extends = root.get(kExtends)) {
    absl::StatusOr<Profile> base = load(ToWord(*extends));
    if (!base.ok()) {
      return ErrorAt(origin, extends->source().begin.line,
                     base.status().message());
    }
    profile = *std::move(base);
  }
  // What described the base does not describe a profile that changes it.
  profile.summary = absl::StrCat("Extends ", profile.name);
  profile.evidence = Evidence::kDesigned;
  profile.name = std::string(name);

  // Fields that contradict each other are blamed on the line that did it.
  absl::Status conflict;
  for (const Entry& entry : EntriesInFileOrder(root)) {
    const absl::Status status =
        SetField(entry.key, ToValue(*entry.node), profile);
    if (!status.ok()) return ErrorAt(origin, entry.line(), status.message());
    const absl::Status now = CheckAgreement(profile);
    if (now.ok() != conflict.ok()) {
      conflict = now.ok() ? now : ErrorAt(origin, entry.line(), now.message());
    }
  }
  if (!conflict.ok()) return conflict;
  return profile;
}

std::string WriteProfile(const Profile& profile) {
  return WriteFields(profile, nullptr);
}

std::string WriteChanges(const Profile& profile, const Profile& base) {
  Profile inherited = base;
  inherited.evidence = Evidence::kDesigned;
  return Assignment("extends", base.name) + WriteFields(profile, &inherited);
}

std::string WriteObservations(const Observations& observations) {
  std::string text = absl::StrCat("[", std::string(kObserved), "]\n");
  for (const auto& [probe, seen] : observations) {
    text += Assignment(probe, seen);
  }
  return text;
}

}  // namespace fisim::profile
