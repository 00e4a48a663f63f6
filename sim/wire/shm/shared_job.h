// The Job whose members share files in memory. Job::Join is JoinUnder
// /dev/shm.
#ifndef SIM_WIRE_SHM_SHARED_JOB_H_
#define SIM_WIRE_SHM_SHARED_JOB_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sim/wire/job.h"

namespace fisim::wire {

// Beyond what Job promises:
// - Wait also ends when a link that Reserve found full has room, and when the
//   member behind a link leaves.
// - A member's last records may still be there to poll once Alive is false.
//   After they have been polled, Reserve on that link gives null.
// - In a forked child the job is inert: it has no peers, and leaves the
//   parent's membership alone. The child may join on its own account.
absl::StatusOr<std::unique_ptr<Job>> JoinUnder(const std::string& root,
                                               absl::string_view name);

}  // namespace fisim::wire

#endif  // SIM_WIRE_SHM_SHARED_JOB_H_
