#ifndef SIM_WATCH_TRACE_VIEW_SCAN_H_
#define SIM_WATCH_TRACE_VIEW_SCAN_H_

#include <optional>

#include "absl/strings/string_view.h"
#include "sim/watch/trace/view/lines.h"

namespace fisim::trace {

// Reads an event's line many times faster than a JSON parser, if it is just as
// a trace::File writes it and has no escapes. Gives nothing for any other line.
std::optional<Line> ScanEvent(absl::string_view text);

}  // namespace fisim::trace

#endif  // SIM_WATCH_TRACE_VIEW_SCAN_H_
