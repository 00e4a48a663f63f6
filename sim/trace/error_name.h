#ifndef SIM_TRACE_ERROR_NAME_H_
#define SIM_TRACE_ERROR_NAME_H_

#include <string>

namespace fisim::trace {

// "FI_ETRUNC", for a positive FI_ errno.
std::string ErrorName(int error);

}  // namespace fisim::trace

#endif  // SIM_TRACE_ERROR_NAME_H_
