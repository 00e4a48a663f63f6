// Whether a replay went as its recording did.
#ifndef SIM_TOOL_SEARCH_FIT_H_
#define SIM_TOOL_SEARCH_FIT_H_

#include "sim/decide/choice/choice.h"
#include "sim/tool/search/recording.h"
#include "sim/tool/search/trial.h"

namespace fisim::search {

// Adds to `result` how it differs. A replay passes only if it has followed all
// of a recording that passed. The run never came to the `unreached` choices.
void CheckFit(const Recording& recording, const choice::Choices& unreached,
              Result& result);

}  // namespace fisim::search

#endif  // SIM_TOOL_SEARCH_FIT_H_
