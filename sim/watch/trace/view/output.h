#ifndef SIM_WATCH_TRACE_VIEW_OUTPUT_H_
#define SIM_WATCH_TRACE_VIEW_OUTPUT_H_

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"

namespace fisim::trace {

// Takes a picture a piece at a time, since the whole may not fit in memory.
using Output = absl::FunctionRef<void(absl::string_view)>;

}  // namespace fisim::trace

#endif  // SIM_WATCH_TRACE_VIEW_OUTPUT_H_
