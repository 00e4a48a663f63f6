// A run in the JSON trace event format, which ui.perfetto.dev opens.
#ifndef SIM_WATCH_TRACE_VIEW_PERFETTO_H_
#define SIM_WATCH_TRACE_VIEW_PERFETTO_H_

#include "sim/watch/trace/view/output.h"
#include "sim/watch/trace/view/timeline.h"

namespace fisim::trace {

// A rank is a process there. Its events are short slices on one thread, joined
// by a flow for each message; operations are asynchronous slices, and queue
// depths are counters.
void WritePerfetto(const Timeline& timeline, Output out);

}  // namespace fisim::trace

#endif  // SIM_WATCH_TRACE_VIEW_PERFETTO_H_
