// The hang report: who waits for what, with the likeliest cause first.
#ifndef SIM_WATCH_CHECK_HANG_REPORT_H_
#define SIM_WATCH_CHECK_HANG_REPORT_H_

#include <span>

#include "absl/strings/string_view.h"
#include "fisim/finding.h"
#include "sim/watch/check/process_state.h"

namespace fisim::check {

// Merges the states of a job's processes into an `error[hang]` finding.
// `occasion` opens its summary: "nothing moved for 10m". The caller may add
// details of its own, and sets `replay`.
Finding HangReport(std::span<const ProcessState> processes,
                   absl::string_view occasion);

// The same text for a job that may be in good health, with no word of an error.
std::string StatusReport(std::span<const ProcessState> processes);

}  // namespace fisim::check

#endif  // SIM_WATCH_CHECK_HANG_REPORT_H_
