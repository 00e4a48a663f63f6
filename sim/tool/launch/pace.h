// When a run has moved, and from that, whether it hangs or is only slow.
#ifndef SIM_TOOL_LAUNCH_PACE_H_
#define SIM_TOOL_LAUNCH_PACE_H_

#include <cstdint>
#include <optional>

#include "absl/time/time.h"
#include "sim/run/journal_reader.h"

namespace fisim::launch {

class Pace {
 public:
  enum Verdict : uint8_t { kGoesOn, kStill, kMoving };

  // `now` counts from the start of the run.
  void Note(absl::Duration now, const run::Progress& progress);

  absl::Duration now() const { return now_; }
  absl::Duration idle() const { return now_ - last_move_; }
  const run::Progress& progress() const { return progress_; }
  double OperationsPerSecond() const;

  // Whether its time is up, and in what state. The arguments are as in Trial.
  Verdict Judge(absl::Duration timeout,
                std::optional<uint64_t> calm_operations) const;

 private:
  run::Progress progress_;
  absl::Duration now_;
  absl::Duration began_;
  absl::Duration last_move_;
  // One long pause, as in the start of an MPI, is no habit.
  absl::Duration longest_gap_;
  absl::Duration usual_gap_;
};

}  // namespace fisim::launch

#endif  // SIM_TOOL_LAUNCH_PACE_H_
