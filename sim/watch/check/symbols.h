// From addresses in the process's code to functions, files and lines.
#ifndef SIM_WATCH_CHECK_SYMBOLS_H_
#define SIM_WATCH_CHECK_SYMBOLS_H_

#include <vector>

#include "fisim/finding.h"

namespace fisim::check {

// The function at a resolved address, then those that it was inlined into.
// Never empty.
const std::vector<CallSite>& FramesAt(const void* return_address);

// An address that FramesAt takes for this place.
const void* AddressFor(const char* file, int line);

// Whether it is one of the inline functions of libfabric's headers.
bool IsWrapper(const CallSite& frame);

}  // namespace fisim::check

#endif  // SIM_WATCH_CHECK_SYMBOLS_H_
