// The words in which a run is reported.
#ifndef SHIM_REPORT_H_
#define SHIM_REPORT_H_

#include <string>

#include "fisim/outcome.h"

namespace fisim::shim {

// For a search, which has its own lines on how to repeat a run.
std::string ReportWithoutReplay(const Outcome& outcome);

}  // namespace fisim::shim

#endif  // SHIM_REPORT_H_
