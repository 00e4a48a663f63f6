// Finds what a seed does not fix, such as a read of the real clock.
#ifndef SIM_TOOL_SEARCH_SELF_CHECK_H_
#define SIM_TOOL_SEARCH_SELF_CHECK_H_

#include "sim/tool/search/trial.h"

namespace fisim::search {

// A runner that runs each trial twice, and fails at the first difference. With
// separate processes, the second run follows the order of the first.
Runner SelfChecking(Runner run);

}  // namespace fisim::search

#endif  // SIM_TOOL_SEARCH_SELF_CHECK_H_
