#include "sim/decide/choice/words.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace fisim::choice {
namespace {

constexpr absl::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr absl::string_view kNoBreakSpace = "\xc2\xa0";
constexpr size_t kMaxWordsPerStatement = 64;
constexpr size_t kMaxWordBytes = 65536;

size_t BlankBytes(absl::string_view text) {
  if (absl::StartsWith(text, kNoBreakSpace)) return kNoBreakSpace.size();
  // Scripts are joined, so one's byte order mark may stand anywhere.
  if (absl::StartsWith(text, kByteOrderMark)) return kByteOrderMark.size();
  return !text.empty() && absl::StrContains(" \t\f", text[0]) ? 1 : 0;
}

}  // namespace

absl::Status Mistake(Place place, absl::string_view message) {
  return absl::InvalidArgumentError(absl::StrCat(
      "line ", place.line, ", column ", place.column, ": ", message));
}

std::string Quoted(absl::string_view text) {
  constexpr size_t kShown = 60;
  return absl::StrCat("'", absl::CHexEscape(text.substr(0, kShown)),
                      text.size() > kShown ? "...'" : "'");
}

std::string AsWord(absl::string_view text) {
  bool plain =
      text.find_first_of(";=#\"'") == text.npos && !absl::EndsWith(text, ",");
  for (size_t i = 0; plain && i < text.size(); ++i) {
    plain = BlankBytes(text.substr(i)) == 0;
  }
  if (plain) return std::string(text);
  return absl::StrCat("\"", absl::StrReplaceAll(text, {{"\"", R"("'"'")"}}),
                      "\"");
}

WordReader::WordReader(absl::string_view script)
    : rest_(absl::StripPrefix(script, kByteOrderMark)) {}

void WordReader::Skip(size_t bytes) {
  for (; bytes > 0; --bytes) {
    const char c = rest_[0];
    rest_.remove_prefix(1);
    if (c == '\n' || (c == '\r' && !absl::StartsWith(rest_, "\n"))) {
      place_ = {.line = place_.line + 1};
    } else if ((c & 0xc0) != 0x80) {
      ++place_.column;
    }
  }
}

void WordReader::SkipBlanks() {
  while (const size_t bytes = BlankBytes(rest_)) Skip(bytes);
  if (absl::StartsWith(rest_, "#")) {
    Skip(rest_.substr(0, rest_.find_first_of("\r\n")).size());
  }
}

bool WordReader::AtEndOfStatement() const {
  return rest_.empty() || absl::StrContains(";\r\n", rest_[0]);
}

absl::StatusOr<std::string> WordReader::ReadText() {
  const Place start = place_;
  std::string text;
  char quote = 0;
  while (!rest_.empty() && rest_[0] != '\r' && rest_[0] != '\n') {
    const char c = rest_[0];
    if (quote == 0 && (c == ';' || c == '=' || c == '#')) break;
    if (quote == 0 && BlankBytes(rest_) > 0) {
      if (!absl::EndsWith(text, ",")) break;  // A list goes on after a comma.
      SkipBlanks();
      continue;
    }
    if (absl::ascii_iscntrl(c)) {
      return Mistake(place_, "a control character: a script is UTF-8 text");
    }
    if (text.size() == kMaxWordBytes) {
      return Mistake(start, absl::StrCat("a word may have at most ",
                                         kMaxWordBytes, " bytes"));
    }
    if (c == quote) {
      quote = 0;
    } else if (quote == 0 && (c == '"' || c == '\'')) {
      quote = c;
    } else {
      text += c;
    }
    Skip(1);
  }
  if (quote != 0) return Mistake(start, "this quote is never closed");
  if (text.empty()) return Mistake(start, "a word is missing here");
  SkipBlanks();
  return text;
}

absl::StatusOr<Word> WordReader::ReadWord() {
  Word word{.key_place = place_, .place = place_};
  absl::StatusOr<std::string> text = ReadText();
  if (text.ok() && absl::StartsWith(rest_, "=")) {
    word.key = absl::AsciiStrToLower(*text);
    Skip(1);
    SkipBlanks();
    word.place = place_;
    text = ReadText();
    if (text.ok() && absl::StartsWith(rest_, "=")) {
      return Mistake(word.key_place,
                     absl::StrCat(Quoted(word.key), " has no value"));
    }
  }
  if (!text.ok()) return text.status();
  word.value = *std::move(text);
  return word;
}

absl::StatusOr<std::vector<Word>> WordReader::Next() {
  for (SkipBlanks(); !rest_.empty() && AtEndOfStatement(); SkipBlanks()) {
    Skip(1);
  }
  std::vector<Word> words;
  while (!AtEndOfStatement()) {
    if (words.size() == kMaxWordsPerStatement) {
      return Mistake(place_, absl::StrCat("a statement may have at most ",
                                          kMaxWordsPerStatement, " words"));
    }
    absl::StatusOr<Word> word = ReadWord();
    if (!word.ok()) return word.status();
    words.push_back(*std::move(word));
  }
  return words;
}

}  // namespace fisim::choice
