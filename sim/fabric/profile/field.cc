#include "sim/fabric/profile/field.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "sim/util/text.h"

namespace fisim::profile {
namespace {

constexpr absl::string_view kUnlimited = "unlimited";

std::string Quoted(const Value& value) {
  constexpr size_t kLongest = 60;
  return absl::StrCat(
      "\"", absl::Utf8SafeCEscape(ToText(value).substr(0, kLongest)), "\"");
}

absl::Status IsNot(const Value& value, absl::string_view expected) {
  return absl::InvalidArgumentError(
      absl::StrCat(std::holds_alternative<Words>(value) ? "the list " : "",
                   Quoted(value), " is not ", expected));
}

bool IsUtf8(const std::string& text) {
  try {
    nlohmann::json(text).dump();
    return true;
  } catch (const nlohmann::json::type_error&) {
    return false;
  }
}

bool IsEdit(absl::string_view word) {
  return absl::StartsWith(word, "+") || absl::StartsWith(word, "-");
}

}  // namespace

std::string ToText(const Value& value) {
  if (const auto* flag = std::get_if<bool>(&value)) {
    return *flag ? "true" : "false";
  }
  if (const auto* number = std::get_if<int64_t>(&value)) {
    return absl::StrCat(*number);
  }
  if (const auto* words = std::get_if<Words>(&value)) {
    return absl::StrJoin(*words, " | ");
  }
  return std::get<std::string>(value);
}

absl::StatusOr<bool> ReadBool(const Value& value) {
  bool flag = false;
  if (std::holds_alternative<Words>(value) ||
      !absl::SimpleAtob(ToText(value), &flag)) {
    return IsNot(value, "true or false");
  }
  return flag;
}

absl::StatusOr<std::string> ReadText(const Value& value) {
  const auto* text = std::get_if<std::string>(&value);
  if (text == nullptr) return IsNot(value, "a string");
  // A profile file can hold nothing else.
  if (!IsUtf8(*text)) return IsNot(value, "UTF-8 text");
  return *text;
}

Value WriteNumber(uint64_t number) {
  if (number == SIZE_MAX) return std::string(kUnlimited);
  if (number > INT64_MAX) return absl::StrCat("0x", absl::Hex(number));
  return static_cast<int64_t>(number);
}

absl::StatusOr<uint64_t> ReadNumber(const Value& value, uint64_t least,
                                    uint64_t most) {
  const std::string text = ToText(value);
  const std::optional<uint64_t> number =
      text == kUnlimited ? SIZE_MAX : util::ParseUnsigned(text);
  if (!number || std::holds_alternative<Words>(value) || *number < least ||
      *number > most) {
    return IsNot(value, absl::StrCat("a number from ", least, " to ",
                                     ToText(WriteNumber(most))));
  }
  return *number;
}

absl::StatusOr<Words> ReadWords(const Value& value) {
  if (const auto* words = std::get_if<Words>(&value)) return *words;
  if (const auto* text = std::get_if<std::string>(&value)) {
    return Words(
        absl::StrSplit(*text, absl::ByAnyChar("| \t"), absl::SkipEmpty()));
  }
  return IsNot(value, "a list of names");
}

absl::StatusOr<uint64_t> ReadName(const Value& value, Names names,
                                  bool numbers) {
  if (std::holds_alternative<Words>(value)) return IsNot(value, "one name");
  const std::string text = ToText(value);
  if (const std::optional<uint64_t> known = ValueOf(names, text)) return *known;
  if (uint32_t number; numbers && absl::SimpleAtoi(text, &number)) {
    return number;
  }
  std::vector<absl::string_view> known;
  for (const Name& name : names) known.push_back(name.text);
  constexpr size_t kFewEnoughToList = 6;
  return IsNot(
      value,
      absl::StrCat(known.size() <= kFewEnoughToList
                       ? absl::StrCat("one of ", absl::StrJoin(known, ", "))
                       : "a known name",
                   "; did you mean \"", Nearest(text, known), "\"?"));
}

absl::StatusOr<uint64_t> ReadBits(const Value& value, Names names,
                                  uint64_t allowed, uint64_t current) {
  if (ToText(value) == "0") return 0;
  const absl::StatusOr<Words> words = ReadWords(value);
  if (!words.ok()) return words.status();
  const bool edits = std::any_of(words->begin(), words->end(), IsEdit);
  uint64_t bits = edits ? current : 0;
  for (const std::string& word : *words) {
    if (edits && !IsEdit(word)) {
      return absl::InvalidArgumentError(absl::StrCat(
          Quoted(word), " needs a + or a -, as the rest of its list has"));
    }
    const absl::StatusOr<uint64_t> bit =
        ReadName(word.substr(edits ? 1 : 0), names);
    if (!bit.ok()) return bit.status();
    bits = word[0] == '-' ? bits & ~*bit : bits | *bit;
  }
  if (bits & ~allowed) {
    return absl::InvalidArgumentError(absl::StrCat(
        JoinBits(names, bits & ~allowed),
        " cannot be simulated here; there are ", JoinBits(names, allowed)));
  }
  return bits;
}

}  // namespace fisim::profile
