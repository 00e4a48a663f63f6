// The steps of a run, in their two forms: a few bytes on a tape while it runs,
// and lines of text once somebody wants to keep them. docs/search.md defines
// the text.
#ifndef SIM_DECIDE_CHOICE_STEPS_H_
#define SIM_DECIDE_CHOICE_STEPS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "sim/util/tape.h"

namespace fisim::choice {

struct Step {
  enum Kind : uint8_t {
    kPost,    // An endpoint accepted an operation.
    kRefuse,  // It refused one.
    kTake,    // It took in a peer's message, RMA or atomic.
    kRead,    // A CQ gave out entries, or a counter a new value.
    kEnd,     // The process ended by itself.
  };

  // Whether it moves its process's clock.
  static constexpr bool Ticks(Kind kind) {
    return kind == kPost || kind == kRead;
  }

  Kind kind;
  absl::string_view what;
  uint64_t clock = 0;    // Before the step.
  uint64_t polls = 0;    // The actor's empty polls since the clock last moved.
  uint64_t seconds = 0;  // Whole ones, since then too.
};

// The result points into `text`.
std::optional<Step> ParseStep(absl::string_view text);

enum class TextId : uint32_t {};

// Part of what happened in a step: a text, with the numbers for its blanks.
struct Phrase {
  static constexpr char kDecimal[] = "\1";
  static constexpr char kHex[] = "\2";

  TextId text;
  uint64_t first = 0;
  uint64_t second = 0;
};

// Writes one process's steps.
class StepWriter {
 public:
  explicit StepWriter(util::Tape& tape) : tape_(tape) {}

  bool full() const { return tape_.full(); }
  TextId Define(std::string text);
  std::string Spell(std::span<const Phrase> what) const;

  // What came before the next step, as Step has it.
  void AddWait(uint64_t polls, uint64_t seconds);
  [[gnu::always_inline]] void Add(TextId actor, Step::Kind kind,
                                  std::span<const Phrase> what) {
    char* out = tape_.Reserve(kNumberBytes * (2 + 3 * what.size()));
    if (out == nullptr) return;
    Put(out, what.size() << kKindBits | kind);
    Put(out, static_cast<uint64_t>(actor));
    for (const Phrase& phrase : what) {
      Put(out, static_cast<uint64_t>(phrase.text));
      Put(out, phrase.first);
      Put(out, phrase.second);
    }
    tape_.Commit(out);
  }

 private:
  friend class StepReader;

  // A record is numbers of 7 bits a byte. The first has its kind, and
  // its length or the polls of a wait.
  static constexpr size_t kNumberBytes = 10;
  static constexpr int kKindBits = 3;
  static constexpr uint64_t kDefinition = (1 << kKindBits) - 1;
  static constexpr uint64_t kWait = kDefinition - 1;

  [[gnu::always_inline]] static void Put(char*& out, uint64_t number) {
    for (; number >= 0x80; number >>= 7)
      [[unlikely]]* out++ = static_cast<char>(number | 0x80);
    *out++ = static_cast<char>(number);
  }

  util::Tape& tape_;
  std::vector<std::string> texts_;
};

// Hands the steps on a tape to `write` as text, until that returns false.
// Returns whether all the steps of the run were written.
bool Transcribe(const std::string& tape,
                absl::FunctionRef<bool(absl::string_view)> write);

// Reads a file of that text. Each actor's steps come in their order.
absl::Status ForEachStep(
    const std::string& path,
    absl::FunctionRef<void(absl::string_view actor, absl::string_view step)>
        take);

// Whether `actor` is that process, or one of its objects.
bool BelongsTo(absl::string_view actor, absl::string_view process);

}  // namespace fisim::choice

#endif  // SIM_DECIDE_CHOICE_STEPS_H_
