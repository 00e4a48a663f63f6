// One case, with its ranks spread over the processes of a launcher.
#ifndef SHIM_CLUSTER_SUPERVISE_H_
#define SHIM_CLUSTER_SUPERVISE_H_

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "shim/case.h"
#include "shim/cluster/launcher.h"
#include "shim/cluster/worker.h"

namespace fisim::cluster {

// Every process calls this at once, and gets the same outcome. Each runs its
// `share` in a worker, and passes on what that sends by Launcher::Exchange. Of
// the result, the outcome, the cause and the faults are set. An error is the
// launcher's.
absl::StatusOr<shim::CaseResult> Supervise(Launcher& launcher, Share share,
                                           absl::Duration timeout);

}  // namespace fisim::cluster

#endif  // SHIM_CLUSTER_SUPERVISE_H_
