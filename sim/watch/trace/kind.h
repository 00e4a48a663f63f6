#ifndef SIM_WATCH_TRACE_KIND_H_
#define SIM_WATCH_TRACE_KIND_H_

#include "sim/util/output.h"

namespace fisim::trace {

inline constexpr util::FileKind kKind = {"a trace", R"({"type":"fisim-trace")"};

}  // namespace fisim::trace

#endif  // SIM_WATCH_TRACE_KIND_H_
