// Takes each call that is no data transfer to the rules that concern it.
#ifndef SIM_WATCH_CHECK_DISPATCH_H_
#define SIM_WATCH_CHECK_DISPATCH_H_

#include "sim/watch/check/watch.h"

namespace fisim::check {

void BeforeCall(Watch& watch, const api::Invocation& invocation);
void AfterCall(Watch& watch, const api::Invocation& invocation, ssize_t result);

// For an object that is closing, or will be used no more.
void CheckAtRest(Watch& watch, api::Object& object);

}  // namespace fisim::check

#endif  // SIM_WATCH_CHECK_DISPATCH_H_
