// Recordings: what is read can be applied and followed, and is written back.

#include "sim/search/recording.h"

#include <xxhash.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "sim/choice/order.h"
#include "tests/fuzz/fuzz.h"

namespace fisim::fuzz {
namespace {

// No fuzzer would guess the checksum.
std::string WithChecksum(absl::string_view text) {
  uint64_t digest = 0;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    line = absl::StripAsciiWhitespace(line);
    if (!line.empty()) digest = XXH64(line.data(), line.size(), digest);
  }
  return absl::StrCat(text, "\nend ", absl::Hex(digest, absl::kZeroPad16));
}

struct Deaf final : choice::Order::Listener {
  void OnStep(absl::string_view, absl::string_view) override {}
  void OnDivergence(absl::string_view) override {}
  bool AnyDivergence() const override { return false; }
  absl::Duration Now() const override { return absl::ZeroDuration(); }
};

bool Follow(const choice::Orders& orders) {
  Deaf listener;
  choice::Order order(listener);
  if (!order.Follow("b", orders).ok()) return false;
  while (const choice::Step* next = order.Next("b/ep0")) {
    const choice::Step step = *next;
    order.CheckPatience();
    order.Note("b/ep0", step.kind, step.what);
  }
  order.Note("b", choice::Step::kEnd, "");
  Require(!order.following(), "a replay ends with its process", "");
  return true;
}

}  // namespace

bool Try(absl::string_view text) {
  absl::StatusOr<search::Recording> read = search::ParseRecording(text);
  if (!read.ok()) read = search::ParseRecording(WithChecksum(text));
  if (!read.ok()) return false;
  const std::string file = search::FormatRecording(*read);
  const absl::StatusOr<search::Recording> again = search::ParseRecording(file);
  Require(again.ok() && *again == *read, "a recording is read back", file);
  Settings settings;
  return search::ApplyRecording(*read, settings).ok() && Follow(read->orders);
}

}  // namespace fisim::fuzz
