#include "sim/decide/choice/steps.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "sim/util/file.h"
#include "sim/util/text.h"

namespace fisim::choice {
namespace {

constexpr absl::string_view kKindNames[] = {"post", "refuse", "take", "read",
                                            "end"};
// The rest of a recording must fit in its limit too.
constexpr size_t kMaxTextBytes = size_t{900} << 20;
// Each actor's steps stay together within this much text.
constexpr size_t kBatchBytes = size_t{4} << 20;

absl::string_view TakeWord(absl::string_view& text) {
  const absl::string_view word = text.substr(0, text.find(' '));
  text.remove_prefix(std::min(word.size() + 1, text.size()));
  return word;
}

void AppendPhrase(absl::string_view text, Phrase phrase, std::string& out) {
  for (const char c : text) {
    if (c == *Phrase::kDecimal) {
      absl::StrAppend(&out, std::exchange(phrase.first, phrase.second));
    } else if (c == *Phrase::kHex) {
      absl::StrAppend(&out,
                      absl::Hex(std::exchange(phrase.first, phrase.second)));
    } else {
      out += c;
    }
  }
}

}  // namespace

// Reads one process's steps. A forked child may have garbled them.
class StepReader {
 public:
  // Adds their lines to those of their actors, and returns how long they are.
  size_t Read(absl::string_view records,
              std::map<std::string, std::string>& lines) {
    size_t bytes = 0;
    for (rest_ = records; !rest_.empty() && !garbled_;) {
      const uint64_t first = Number();
      const uint64_t kind = first & StepWriter::kDefinition;
      const uint64_t length = first >> StepWriter::kKindBits;
      if (kind == StepWriter::kDefinition) {
        texts_.emplace_back(rest_.substr(0, length));
        rest_ = absl::ClippedSubstr(rest_, length);
      } else if (kind == StepWriter::kWait) {
        polls_ = length;
        seconds_ = Number();
      } else if (kind <= Step::kEnd) {
        std::string& out = lines[Text()];
        const size_t before = out.size();
        ReadStep(static_cast<Step::Kind>(kind), length, out);
        if (garbled_) out.resize(before);
        bytes += out.size() - before;
      } else {
        garbled_ = true;
      }
    }
    return bytes;
  }

  bool garbled() const { return garbled_; }

 private:
  void ReadStep(Step::Kind kind, size_t phrases, std::string& out) {
    absl::StrAppend(&out, "- ", kKindNames[kind], " ", clock_, " ",
                    std::exchange(polls_, 0), " ", std::exchange(seconds_, 0));
    for (; phrases > 0 && !garbled_; --phrases) {
      const std::string& text = Text();
      AppendPhrase(text, {.first = Number(), .second = Number()}, out += ' ');
    }
    out += '\n';
    if (Step::Ticks(kind)) ++clock_;
  }

  uint64_t Number() {
    uint64_t number = 0;
    for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<uint8_t>(rest_.front());
      rest_.remove_prefix(1);
      number |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return number;
    }
    garbled_ = true;
    return 0;
  }

  const std::string& Text() {
    static const auto* const none = new std::string;
    const uint64_t id = Number();
    garbled_ |= id >= texts_.size();
    return garbled_ ? *none : texts_[id];
  }

  absl::string_view rest_;
  std::vector<std::string> texts_;
  uint64_t clock_ = 0;
  uint64_t polls_ = 0;
  uint64_t seconds_ = 0;
  bool garbled_ = false;
};

std::optional<Step> ParseStep(absl::string_view text) {
  const auto* kind = std::ranges::find(kKindNames, TakeWord(text));
  Step step{static_cast<Step::Kind>(kind - kKindNames)};
  if (kind == std::end(kKindNames) ||
      !absl::SimpleAtoi(TakeWord(text), &step.clock) ||
      !absl::SimpleAtoi(TakeWord(text), &step.polls) ||
      !absl::SimpleAtoi(TakeWord(text), &step.seconds)) {
    return std::nullopt;
  }
  step.what = text;
  return step;
}

TextId StepWriter::Define(std::string text) {
  if (char* out = tape_.Reserve(kNumberBytes + text.size())) {
    Put(out, text.size() << kKindBits | kDefinition);
    tape_.Commit(std::ranges::copy(text, out).out);
  }
  texts_.push_back(std::move(text));
  return static_cast<TextId>(texts_.size() - 1);
}

void StepWriter::AddWait(uint64_t polls, uint64_t seconds) {
  if (polls == 0 && seconds == 0) return;
  if (char* out = tape_.Reserve(2 * kNumberBytes)) {
    Put(out, polls << kKindBits | kWait);
    Put(out, seconds);
    tape_.Commit(out);
  }
}

std::string StepWriter::Spell(std::span<const Phrase> what) const {
  std::string words;
  for (const Phrase& phrase : what) {
    if (!words.empty()) words += ' ';
    AppendPhrase(texts_[static_cast<size_t>(phrase.text)], phrase, words);
  }
  return words;
}

bool Transcribe(const std::string& tape,
                absl::FunctionRef<bool(absl::string_view)> write) {
  std::map<uint32_t, StepReader> readers;
  std::map<std::string, std::string> lines;
  size_t batch = 0;
  size_t room = kMaxTextBytes;
  bool whole = true;
  const auto flush = [&] {
    whole &= batch <= room;
    for (const auto& [actor, steps] : std::exchange(lines, {})) {
      whole = whole &&
              write(absl::StrCat("order ", util::Quote(actor), "\n")) &&
              write(steps);
    }
    room -= std::exchange(batch, 0);
  };
  const bool uncut =
      util::Tape::Read(tape, [&](uint32_t writer, absl::string_view records) {
        if (whole) batch += readers[writer].Read(records, lines);
        if (batch >= kBatchBytes) flush();
      });
  flush();
  return uncut && whole && std::ranges::none_of(readers, [](const auto& each) {
           return each.second.garbled();
         });
}

absl::Status ForEachStep(
    const std::string& path,
    absl::FunctionRef<void(absl::string_view, absl::string_view)> take) {
  std::string actor;
  return util::ForEachLine(path, SIZE_MAX, [&](absl::string_view line) {
    if (absl::ConsumePrefix(&line, "- ")) {
      take(actor, line);
    } else if (absl::ConsumePrefix(&line, "order ")) {
      util::Unquote(line, actor);
    }
    return absl::OkStatus();
  });
}

bool BelongsTo(absl::string_view actor, absl::string_view process) {
  return absl::ConsumePrefix(&actor, process) &&
         (actor.empty() || actor.front() == '/');
}

}  // namespace fisim::choice
