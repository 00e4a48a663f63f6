// The words in which a run is reported and repeated.
#ifndef SHIM_REPORT_H_
#define SHIM_REPORT_H_

#include <string>

#include "absl/strings/string_view.h"
#include "fisim/outcome.h"
#include "fisim/settings.h"

namespace fisim::shim {

// For a search, which has its own lines on how to repeat a run.
std::string ReportWithoutReplay(const Outcome& outcome);

// The variables that repeat one run, as a shell takes them, each after
// `prefix`.
std::string ReplayVariables(const Settings& settings,
                            absl::string_view prefix = "");

}  // namespace fisim::shim

#endif  // SHIM_REPORT_H_
