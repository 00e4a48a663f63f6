// A departure from the calm run, in forms that outlive the run: plain words for
// people, and a pin for tests and recordings.
//
//   the 3rd fi_tsend of client/ep0 returns -FI_EAGAIN
//   refuse:client/ep0:tsend:3
#ifndef SIM_DECIDE_CHOICE_CHOICE_H_
#define SIM_DECIDE_CHOICE_CHOICE_H_

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sim/api/call.h"
#include "sim/decide/choice/site.h"

namespace fisim::choice {

// A Point with its actor spelled out, and an answer other than 0.
struct Choice {
  Site site;
  std::string actor;
  api::Call call;
  uint64_t ordinal;
  uint32_t attempt = 0;
  uint32_t answer = 1;

  bool operator==(const Choice&) const = default;
};

using Choices = std::vector<Choice>;

// How often a run came to each Site, and how often it departed there.
struct SiteCount {
  uint64_t asked = 0;
  uint64_t taken = 0;
};
using Coverage = std::array<SiteCount, kSiteCount>;

// A run that asks the same question twice makes its choice once.
Choices WithoutRepeats(Choices choices);

// Those of `wanted` whose points are not among `taken`.
Choices Unreached(Choices wanted, const Choices& taken);

// "3rd".
std::string Nth(uint64_t n);

std::string Describe(const Choice& choice);

// SITE:ACTOR:CALL:ORDINAL[.ATTEMPT][=ANSWER], joined by commas; "calm" for no
// choice. A pin needs no quoting in a shell or in C++.
std::string FormatPin(std::span<const Choice> choices);
absl::StatusOr<Choices> ParsePin(absl::string_view pin);

// The same, for a setting that may also be the path of a file with a pin.
absl::StatusOr<Choices> LoadPin(const std::string& pin_or_path);

// A name as one word: odd bytes become %XX.
std::string EscapeName(absl::string_view name);
absl::StatusOr<std::string> UnescapeName(absl::string_view word);

}  // namespace fisim::choice

#endif  // SIM_DECIDE_CHOICE_CHOICE_H_
