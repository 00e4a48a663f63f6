#include "sim/tool/launch/pace.h"

#include <algorithm>
#include <utility>

namespace fisim::launch {
namespace {

// A busy machine may keep any process waiting this long.
constexpr absl::Duration kSlack = absl::Milliseconds(250);

}  // namespace

void Pace::Note(absl::Duration now, const run::Progress& progress) {
  const run::Progress before = std::exchange(progress_, progress);
  if (before.processes == 0) began_ = now_;
  now_ = now;
  if (progress.moves == before.moves && progress.processes == before.processes)
    return;
  if (before.moves != 0) {
    usual_gap_ = std::max(usual_gap_, std::min(longest_gap_, idle()));
    longest_gap_ = std::max(longest_gap_, idle());
  }
  last_move_ = now;
}

double Pace::OperationsPerSecond() const {
  return static_cast<double>(progress_.operations) /
         absl::ToDoubleSeconds(now_ - began_);
}

Pace::Verdict Pace::Judge(absl::Duration timeout,
                          std::optional<uint64_t> calm_operations) const {
  if (now_ < timeout) return kGoesOn;
  if (progress_.moves == 0 || idle() >= timeout / 2) return kStill;
  if (!calm_operations)
    return idle() < 2 * usual_gap_ + kSlack ? kMoving : kStill;
  // A seed that is only slow does about as much as the calm run did.
  const bool runaway = progress_.operations / 10 > *calm_operations;
  return now_ < timeout * (runaway ? 3 : 30) ? kGoesOn : kMoving;
}

}  // namespace fisim::launch
