// Measures waits in a way that leaves out the time for which this process was
// stopped, as by Ctrl-Z or a debugger.
#ifndef SIM_UTIL_AWAKE_CLOCK_H_
#define SIM_UTIL_AWAKE_CLOCK_H_

#include <algorithm>
#include <chrono>
#include <utility>

#include "absl/time/time.h"

namespace fisim::util {

class AwakeClock {
 public:
  // It must be read this often. A much longer gap is taken for a stop.
  static constexpr absl::Duration kPeriod = absl::Milliseconds(50);

  // Since it was made.
  absl::Duration Now() {
    const auto now = std::chrono::steady_clock::now();
    return awake_ += std::min(absl::FromChrono(now - std::exchange(last_, now)),
                              5 * kPeriod);
  }

 private:
  std::chrono::steady_clock::time_point last_ =
      std::chrono::steady_clock::now();
  absl::Duration awake_;
};

}  // namespace fisim::util

#endif  // SIM_UTIL_AWAKE_CLOCK_H_
