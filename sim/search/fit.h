// Whether a replay went as its recording did. Each adds a misfit to `result`.
#ifndef SIM_SEARCH_FIT_H_
#define SIM_SEARCH_FIT_H_

#include "sim/choice/choice.h"
#include "sim/search/recording.h"
#include "sim/search/trial.h"

namespace fisim::search {

// For an exact run, which never came to the `unreached` choices.
void CheckFit(const Recording& recording, const choice::Choices& unreached,
              Result& result);

// A replay that holds events back for a step that never comes looks like a
// hang, and may be ended as one before it runs out of patience.
void CheckHangFits(const Recording& recording, Result& result);

}  // namespace fisim::search

#endif  // SIM_SEARCH_FIT_H_
