// Recordings: what is read can be applied and followed, and is written back.

#include "sim/tool/search/recording.h"

#include <unistd.h>
#include <xxhash.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "sim/decide/choice/order.h"
#include "sim/util/file.h"
#include "tests/fuzz/fuzz.h"

namespace fisim::fuzz {
namespace {

// No fuzzer would guess the checksum.
std::string WithChecksum(absl::string_view text) {
  uint64_t digest = 0;
  for (absl::string_view line : absl::StrSplit(text, absl::ByAnyChar("\r\n"))) {
    line = absl::StripAsciiWhitespace(line);
    if (!line.empty()) digest = XXH64(line.data(), line.size(), digest);
  }
  return absl::StrCat(text, "\nend ", absl::Hex(digest, absl::kZeroPad16));
}

struct Deaf final : choice::Order::Listener {
  void OnDivergence(absl::string_view) override {}
  bool AnyDivergence() const override { return false; }
};

void Follow(const search::ScratchFile& steps) {
  Deaf listener;
  util::Tape none("");
  choice::Tally tally;
  const choice::RunClock now_ms = 0;
  choice::Order order(listener, now_ms, none, tally, "");
  Require(order.Follow("b", steps.path(), true).ok(), "steps are followed", "");
  choice::Order::Actor& actor = order.ActorNamed("b/ep0");
  while (const choice::Step* next = order.Next(actor)) {
    const choice::Phrase what{order.Define(std::string(next->what))};
    order.CheckPatience();
    order.Note(actor, next->kind, {&what, 1});
  }
  order.Note(order.ActorNamed("b"), choice::Step::kEnd, {});
  Require(!order.following(), "a replay ends with its process", "");
}

absl::StatusOr<search::Recording> Parse(absl::string_view text,
                                        const search::ScratchFile& steps) {
  const search::ScratchFile file;
  file.Append(text);
  steps.Clear();
  return search::LoadRecording(file.path(), &steps);
}

}  // namespace

bool Try(absl::string_view text) {
  const search::ScratchFile steps;
  absl::StatusOr<search::Recording> read = Parse(text, steps);
  if (!read.ok()) read = Parse(WithChecksum(text), steps);
  if (!read.ok()) return false;
  const std::string path =
      absl::StrCat(util::TemporaryDirectory(), "/fuzz-", getpid(), ".rec");
  const bool written = search::WriteRecording(*read, &steps, path).ok();
  const search::ScratchFile steps_again;
  const auto again = search::LoadRecording(path, &steps_again);
  unlink(path.c_str());
  Require(written && again.ok() && *again == *read &&
              steps_again.Read() == steps.Read(),
          "a recording is read back", text);
  Follow(steps);
  Settings settings;
  return search::ApplyRecording(*read, settings).ok();
}

}  // namespace fisim::fuzz
