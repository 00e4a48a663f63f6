// What may have stopped a job.
#ifndef SIM_WATCH_CHECK_CAUSES_H_
#define SIM_WATCH_CHECK_CAUSES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "sim/watch/check/job_view.h"

namespace fisim::check {

// From the likeliest kind of cause to the least likely. The later ones are
// often mere effects of the earlier ones.
enum class Likelihood : uint8_t {
  kStoppedByFault,
  kBreach,
  kLostEntries,
  kUnreadErrors,
  kUnreachable,
  kOnlySourceDiffers,
  kHazard,
  kOpenRun,
  kNotPolled,
  kOnlyTagDiffers,
  kRetriedInVain,
  kOtherEndpoint,
  kFaultFired,
  kUnmatchedSend,
  kDistantMatch,
  kRefused,
  kNothingSent,
};

struct Cause {
  Likelihood likelihood;
  std::string text;
  std::vector<std::string> evidence;
  std::string fix;
};

// The likeliest first.
std::vector<Cause> FindCauses(const JobView& job);

// Pairs each unmatched receive with the unmatched message that is nearest to
// matching it.
std::vector<Cause> NearMisses(const JobView& job);

}  // namespace fisim::check

#endif  // SIM_WATCH_CHECK_CAUSES_H_
