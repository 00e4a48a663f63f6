// Pins: what is read can be described and followed, and is written back.

#include "sim/decide/choice/chooser.h"
#include "tests/fuzz/fuzz.h"

namespace fisim::fuzz {

bool Try(absl::string_view text) {
  const absl::StatusOr<choice::Choices> choices = choice::ParsePin(text);
  if (!choices.ok()) return false;
  const std::string pin = choice::FormatPin(*choices);
  const absl::StatusOr<choice::Choices> again = choice::ParsePin(pin);
  Require(again.ok() && *again == *choices, "a pin is read back", pin);

  choice::Chooser chooser(std::nullopt);
  chooser.Pin(*choices);
  for (const choice::Choice& each : *choices) {
    const uint32_t answer =
        chooser.Choose({each.site, chooser.Actor(each.actor), each.call,
                        each.ordinal, each.attempt},
                       3);
    Require(answer < 3, "an answer is in range", choice::Describe(each));
  }
  return true;
}

}  // namespace fisim::fuzz
