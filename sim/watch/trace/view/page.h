// A run as one HTML page, which needs no other file and no network.
#ifndef SIM_WATCH_TRACE_VIEW_PAGE_H_
#define SIM_WATCH_TRACE_VIEW_PAGE_H_

#include "absl/strings/string_view.h"
#include "sim/watch/trace/view/output.h"
#include "sim/watch/trace/view/timeline.h"

namespace fisim::trace {

// `name` heads the page.
void WritePage(const Timeline& timeline, absl::string_view name, Output out);

}  // namespace fisim::trace

#endif  // SIM_WATCH_TRACE_VIEW_PAGE_H_
