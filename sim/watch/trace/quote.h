#ifndef SIM_WATCH_TRACE_QUOTE_H_
#define SIM_WATCH_TRACE_QUOTE_H_

#include <cstddef>
#include <string>

#include "absl/strings/string_view.h"

namespace fisim::trace {

// `text` as a JSON string. Bytes that are not UTF-8 become U+FFFD.
std::string Quote(absl::string_view text);

// How many bytes at the start of `text` are ASCII that needs no escape in JSON.
size_t PlainLength(absl::string_view text);

}  // namespace fisim::trace

#endif  // SIM_WATCH_TRACE_QUOTE_H_
