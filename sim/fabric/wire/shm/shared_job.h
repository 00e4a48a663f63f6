// The Job whose members share files in memory. Job::Join is JoinUnder
// /dev/shm.
#ifndef SIM_FABRIC_WIRE_SHM_SHARED_JOB_H_
#define SIM_FABRIC_WIRE_SHM_SHARED_JOB_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sim/fabric/wire/job.h"

namespace fisim::wire {

absl::StatusOr<std::unique_ptr<Job>> JoinUnder(const std::string& root,
                                               absl::string_view name);

}  // namespace fisim::wire

#endif  // SIM_FABRIC_WIRE_SHM_SHARED_JOB_H_
