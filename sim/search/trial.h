// One run of whatever is being searched: what it is told, and what it tells.
#ifndef SIM_SEARCH_TRIAL_H_
#define SIM_SEARCH_TRIAL_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "absl/time/time.h"
#include "fisim/settings.h"
#include "sim/choice/choice.h"
#include "sim/choice/order.h"

namespace fisim::search {

using choice::Orders;

struct Trial {
  // Its `seed` and `pin` are this run's.
  Settings settings;
  // Whether this is one run of many, which should print nothing.
  bool quiet = false;
  bool wants_trace = false;
  // If set, the order to hold events back to.
  const Orders* follow = nullptr;
  // For a subject that keeps its own time.
  absl::Duration timeout = absl::InfiniteDuration();
  // If set, it should hear of each choice as it is made, so that those of a run
  // that crashes are not lost. Result::choices is then ignored.
  std::function<void(const choice::Choice&)> on_choice;
};

enum class Ending : uint8_t {
  kPassed,
  kSkipped,
  kFailed,
  kHung,      // Or timed out.
  kUnusable,  // It tested nothing, as when no process used `sim`.
};

// "passed".
const char* Name(Ending ending);

// The cause of a run that was ended from outside, for taking too long.
inline constexpr char kTimedOut[] = "timed out";

struct Result {
  Ending ending = Ending::kPassed;
  // Two failures are the same if they have the same cause: one short line that
  // holds no value which depends on the run. "error[hang]", "rpc_test.cc:41".
  std::string cause;
  // All there is to say about a failure or a skip.
  std::string report;
  // Needed unless the run is quiet and has passed.
  choice::Choices choices;
  Orders orders;
  // If wanted, a line for each event.
  std::string trace;
  // Whether the seed fixes the whole run.
  bool exact = true;

  uint64_t operations = 0;
  choice::Coverage coverage{};
  // How often each rule of the fault script fired. One that did not is no
  // failure of this run, since it may fire on another seed.
  std::map<std::string, uint64_t> faults;

  bool failed() const { return ending > Ending::kSkipped; }
  // Adds the other's operations, coverage and faults to these.
  void Count(const Result& other);
};

using Runner = std::function<Result(const Trial&)>;

}  // namespace fisim::search

#endif  // SIM_SEARCH_TRIAL_H_
