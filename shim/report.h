// The words in which a run is reported.
#ifndef SHIM_REPORT_H_
#define SHIM_REPORT_H_

#include <string>

#include "absl/strings/string_view.h"
#include "fisim/outcome.h"

namespace fisim::shim {

// The lines of a finding but for its replay line, which a report has only once.
std::string WithoutReplay(absl::string_view finding);

// For a search, which has its own lines on how to repeat a run.
std::string ReportWithoutReplay(const Outcome& outcome);

}  // namespace fisim::shim

#endif  // SHIM_REPORT_H_
