// Turns GoogleTest's failures and skips, on any thread, into those of a case.
#ifndef SHIM_FAILURE_CATCHER_H_
#define SHIM_FAILURE_CATCHER_H_

#include "absl/functional/function_ref.h"

namespace fisim::shim {

class Case;

// While `code` runs, GoogleTest hears nothing of them.
void CatchFailures(Case& run, absl::FunctionRef<void()> code);

}  // namespace fisim::shim

#endif  // SHIM_FAILURE_CATCHER_H_
