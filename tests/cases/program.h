// A small libfabric program in two forms: with a mistake that people have
// really made, and corrected. The two differ only where `form` is tested.
#ifndef TESTS_CASES_PROGRAM_H_
#define TESTS_CASES_PROGRAM_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "tests/conformance/harness.h"  // IWYU pragma: export

namespace fisim::cases {

using conformance::Needs;
using conformance::Own;
using conformance::Owned;
using conformance::Pair;
using conformance::Pattern;
using conformance::RequireOffered;
using conformance::SameBytes;
using conformance::Side;
using conformance::Solo;

enum Form : uint8_t { kMistaken, kCorrected };

using Program = void (*)(Fabric&, Form);

inline CaseBody InForm(Program program, Form form) {
  return [=](Fabric& fabric) { program(fabric, form); };
}

// Runs the ranks "initiator" and "target" over FI_EP_RDM.
inline void Two(Fabric& fabric, const Needs& needs, const Pair::Body& initiator,
                const Pair::Body& target) {
  Pair(fabric, FI_EP_RDM)(needs, initiator, target);
}

// On a real provider the program runs without the faults, instead of being
// skipped.
inline void InjectIfSimulated(Fabric& fabric, absl::string_view script) {
  if (fabric.simulated()) fabric.Inject(script);
}

// How long a program waits before it gives up on a peer that may be dead.
inline constexpr absl::Duration kPatience = absl::Seconds(10);

// Whether what the run printed holds all of `words`.
inline testing::AssertionResult Says(const Outcome& outcome,
                                     const std::vector<std::string>& words) {
  std::string text = outcome.Report();
  for (const Finding& finding : outcome.findings) text += ToString(finding);
  for (const std::string& word : words) {
    if (text.find(word) == std::string::npos) {
      return testing::AssertionFailure() << "no \"" << word << "\" in:\n"
                                         << text;
    }
  }
  return testing::AssertionSuccess();
}

// Whether a search found no failing seed.
inline testing::AssertionResult NoSeedFailed(const SearchOutcome& search) {
  if (search.outcome.skipped()) {
    return testing::AssertionFailure() << search.outcome.skip_reason;
  }
  if (!search.failing_seed) return testing::AssertionSuccess();
  return testing::AssertionFailure() << search.outcome.Report();
}

}  // namespace fisim::cases

#endif  // TESTS_CASES_PROGRAM_H_
