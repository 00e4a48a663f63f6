// All that one process adds to a hang report, as plain data.
#ifndef SIM_WATCH_CHECK_PROCESS_STATE_H_
#define SIM_WATCH_CHECK_PROCESS_STATE_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "fisim/finding.h"
#include "sim/api/call.h"
#include "sim/api/operation.h"
#include "sim/api/snapshot.h"

namespace fisim::check {

// A call in the program's source that has posted operations.
struct Origin {
  api::Call call{};
  std::string site;  // "ring.cc:88 in Ring::Push".
};

struct ProcessState {
  // False for a real provider, which does not show where an operation has
  // stopped, nor the messages that nothing has matched.
  bool simulated = true;
  api::Snapshot snapshot;
  std::vector<Origin> origins;
  // Indexes into `origins`, for the snapshot's operations.
  std::map<api::Ticket, uint32_t> origin_of;
  // The flight recorder's last lines on those operations, oldest first.
  std::vector<std::string> events;
  std::vector<Finding> findings;
};

// The operations that are pending, or have failed unnoticed.
std::vector<api::OperationId> OperationsOf(const api::Snapshot& snapshot);

// The operations, its own and its peers', that wait for nothing but a progress
// call on this endpoint.
size_t WorkAwaitingProgress(const api::EndpointState& endpoint);

// What a program must do to make that progress.
std::string HowToProgress(const api::EndpointState& endpoint);

}  // namespace fisim::check

#endif  // SIM_WATCH_CHECK_PROCESS_STATE_H_
