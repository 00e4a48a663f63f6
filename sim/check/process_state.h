// All that one process adds to a hang report, as plain data.
#ifndef SIM_CHECK_PROCESS_STATE_H_
#define SIM_CHECK_PROCESS_STATE_H_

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

// One of the flight recorder's last events.
struct PastEvent {
  api::ObjectId endpoint = api::ObjectId::kNone;
  uint32_t number = 0;  // Of the operation that it concerns.
  std::string text;
};

struct ProcessState {
  // False for a real provider, which does not show where an operation has
  // stopped, nor the messages that nothing has matched.
  bool simulated = true;
  api::Snapshot snapshot;
  std::vector<Origin> origins;
  // Indexes into `origins`, for the snapshot's operations.
  std::map<api::Ticket, uint32_t> origin_of;
  // Those of the snapshot's operations, oldest first.
  std::vector<PastEvent> events;
  std::vector<Finding> findings;
};

}  // namespace fisim::check

#endif  // SIM_CHECK_PROCESS_STATE_H_
