#include "sim/decide/choice/choice.h"

#include <unistd.h>

#include <optional>
#include <tuple>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/strings/substitute.h"
#include "sim/util/file.h"

namespace fisim::choice {
namespace {

constexpr absl::string_view kCalm = "calm";

// Reads the number after `mark`, if `text` has that mark, and cuts both off.
bool TakeSuffix(absl::string_view& text, char mark, uint32_t& number) {
  const size_t at = text.find(mark);
  if (at == absl::string_view::npos) return true;
  const absl::string_view digits = text.substr(at + 1);
  text = text.substr(0, at);
  return absl::SimpleAtoi(digits, &number);
}

absl::StatusOr<Choice> ParseChoice(absl::string_view word) {
  const auto mistake = [&](absl::string_view why) {
    return absl::InvalidArgumentError(absl::StrCat(
        "'", absl::CHexEscape(word.substr(0, 120)), "' is no choice: ", why));
  };
  std::vector<absl::string_view> parts = absl::StrSplit(word, ':');
  if (parts.size() != 4) {
    return mistake("the form is SITE:ACTOR:CALL:ORDINAL[.ATTEMPT][=ANSWER]");
  }
  const std::optional<Site> site = SiteNamed(parts[0]);
  if (!site) return mistake("this release has no such site");
  absl::StatusOr<std::string> actor = UnescapeName(parts[1]);
  if (!actor.ok()) return mistake(actor.status().message());
  const auto call = api::CallNamed(absl::StrCat("fi_", parts[2]));
  if (!call) return mistake("there is no such call");

  Choice choice{.site = *site, .actor = *std::move(actor), .call = *call};
  if (!TakeSuffix(parts[3], '=', choice.answer) || choice.answer == 0 ||
      !TakeSuffix(parts[3], '.', choice.attempt) ||
      !absl::SimpleAtoi(parts[3], &choice.ordinal)) {
    return mistake("it must end in ORDINAL[.ATTEMPT][=ANSWER], as in 3.1=2");
  }
  return choice;
}

using PointKey = std::tuple<Site, std::string, api::Call, uint64_t, uint32_t>;

PointKey PointOf(const Choice& choice) {
  return {choice.site, choice.actor, choice.call, choice.ordinal,
          choice.attempt};
}

}  // namespace

Choices WithoutRepeats(Choices choices) {
  absl::flat_hash_set<PointKey> seen;
  std::erase_if(choices, [&](const Choice& choice) {
    return !seen.insert(PointOf(choice)).second;
  });
  return choices;
}

Choices Unreached(Choices wanted, const Choices& taken) {
  absl::flat_hash_set<PointKey> seen;
  for (const Choice& choice : taken) seen.insert(PointOf(choice));
  std::erase_if(wanted, [&](const Choice& choice) {
    return seen.contains(PointOf(choice));
  });
  return wanted;
}

std::string Nth(uint64_t n) {
  constexpr const char* kEndings[] = {"th", "st", "nd", "rd"};
  const bool regular = n % 10 > 3 || n / 10 % 10 == 1;
  return absl::StrCat(n, kEndings[regular ? 0 : n % 10]);
}

std::string Describe(const Choice& choice) {
  std::string words = absl::Substitute(
      Info(choice.site).words, choice.actor, api::Name(choice.call),
      Nth(choice.ordinal), choice.answer, choice.ordinal);
  if (choice.attempt > 0) {
    absl::StrAppend(&words, " (", Nth(uint64_t{choice.attempt} + 1), " try)");
  }
  return words;
}

std::string FormatPin(std::span<const Choice> choices) {
  if (choices.empty()) return std::string(kCalm);
  std::string pin;
  for (const Choice& choice : choices) {
    absl::StrAppend(&pin, pin.empty() ? "" : ",", Info(choice.site).name, ":",
                    EscapeName(choice.actor), ":",
                    absl::StripPrefix(api::Name(choice.call), "fi_"), ":",
                    choice.ordinal);
    if (choice.attempt != 0) absl::StrAppend(&pin, ".", choice.attempt);
    if (choice.answer != 1) absl::StrAppend(&pin, "=", choice.answer);
  }
  return pin;
}

absl::StatusOr<Choices> ParsePin(absl::string_view pin) {
  Choices choices;
  for (absl::string_view word :
       absl::StrSplit(pin, absl::ByAnyChar(", \t\r\n"), absl::SkipEmpty())) {
    if (word == kCalm) continue;
    absl::StatusOr<Choice> choice = ParseChoice(word);
    if (!choice.ok()) return choice.status();
    choices.push_back(*std::move(choice));
  }
  return choices;
}

absl::StatusOr<Choices> LoadPin(const std::string& pin_or_path) {
  constexpr size_t kMaxBytes = size_t{1} << 30;
  absl::StatusOr<Choices> given = ParsePin(pin_or_path);
  // A choice starts with a site and a colon.
  const bool like_a_path =
      pin_or_path.find_first_of("./") < pin_or_path.find(':');
  if (given.ok() || (!like_a_path && access(pin_or_path.c_str(), F_OK) != 0))
    return given;
  const absl::StatusOr<std::string> pin =
      util::ReadTextFile(pin_or_path, kMaxBytes);
  if (!pin.ok()) return pin.status();
  return ParsePin(absl::StripPrefix(*pin, "\xef\xbb\xbf"));
}

std::string EscapeName(absl::string_view name) {
  std::string word;
  for (const char c : name) {
    if (absl::ascii_isalnum(c) || absl::StrContains("/_-.+@", c)) {
      word += c;
    } else {
      absl::StrAppendFormat(&word, "%%%02X", static_cast<uint8_t>(c));
    }
  }
  return word;
}

absl::StatusOr<std::string> UnescapeName(absl::string_view word) {
  std::string name;
  for (size_t i = 0; i < word.size(); ++i) {
    if (word[i] != '%') {
      name += word[i];
      continue;
    }
    const absl::string_view hex = word.substr(i + 1, 2);
    if (hex.size() < 2 || !absl::ascii_isxdigit(hex[0]) ||
        !absl::ascii_isxdigit(hex[1])) {
      return absl::InvalidArgumentError("two hex digits must follow a %");
    }
    name += absl::HexStringToBytes(hex);
    i += hex.size();
  }
  return name;
}

}  // namespace fisim::choice
