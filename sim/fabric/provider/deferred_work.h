// The deferred work queue of fi_trigger(3). Each returns what fi_control does.
#ifndef SIM_FABRIC_PROVIDER_DEFERRED_WORK_H_
#define SIM_FABRIC_PROVIDER_DEFERRED_WORK_H_

#include <rdma/fi_trigger.h>

#include "sim/api/domain.h"

namespace fisim::provider {

int QueueWork(api::Domain& domain, fi_deferred_work& request);
int CancelWork(api::Domain& domain, const fi_deferred_work* request);
// All of the domain's work, or that which waits for `like`'s counter.
int FlushWork(api::Domain& domain, const fi_deferred_work* like);

}  // namespace fisim::provider

#endif  // SIM_FABRIC_PROVIDER_DEFERRED_WORK_H_
