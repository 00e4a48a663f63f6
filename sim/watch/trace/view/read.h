// Reads what a trace::File wrote, in this release or any earlier one.
#ifndef SIM_WATCH_TRACE_VIEW_READ_H_
#define SIM_WATCH_TRACE_VIEW_READ_H_

#include <istream>
#include <string>

#include "absl/status/statusor.h"
#include "sim/watch/trace/view/lines.h"

namespace fisim::trace {

struct Trace {
  std::string title;
  bool virtual_time = false;
  Lines lines;
  // Why the end of the run is missing; empty if it is not.
  std::string cut_short;
};

// FailedPrecondition if this is no trace at all.
absl::StatusOr<Trace> ReadTrace(std::istream& in);
absl::StatusOr<Trace> ReadTrace(const std::string& path);

}  // namespace fisim::trace

#endif  // SIM_WATCH_TRACE_VIEW_READ_H_
