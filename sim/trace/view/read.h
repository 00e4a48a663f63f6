// Reads what a trace::File wrote, in this release or any earlier one.
#ifndef SIM_TRACE_VIEW_READ_H_
#define SIM_TRACE_VIEW_READ_H_

#include <cstdint>
#include <istream>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "sim/trace/entry.h"

namespace fisim::trace {

struct Line {
  Entry entry;         // Of a report, only the object and the number are set.
  int64_t ns = 0;      // Since the first event, and never less than before.
  std::string report;  // The text of a finding or a hang report.

  bool is_report() const { return !report.empty(); }
};

struct Trace {
  std::string title;
  bool virtual_time = false;
  std::vector<Line> lines;
  // Why the end of the run is missing; empty if it is not.
  std::string cut_short;
};

// FailedPrecondition if this is no trace at all.
absl::StatusOr<Trace> ReadTrace(std::istream& in);
absl::StatusOr<Trace> ReadTrace(const std::string& path);

}  // namespace fisim::trace

#endif  // SIM_TRACE_VIEW_READ_H_
