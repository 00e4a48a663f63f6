// Events in words. The text has no pointer and no clock value, so that a run
// which repeats gives the same bytes. All of this needs the layer's lock.
//
//   client/ep0 #3      post       fi_tsend, to server/ep0, tag 0x2a, 64 bytes
//   server/ep0 #1      match      from client/ep0 #3, tag 0x2a, 64 bytes
#ifndef SIM_WATCH_TRACE_FORMAT_H_
#define SIM_WATCH_TRACE_FORMAT_H_

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sim/api/layer.h"
#include "sim/api/operation.h"
#include "sim/api/recorder.h"
#include "sim/watch/trace/entry.h"

namespace fisim::trace {

// A line for each event, each with its line end.
std::string FormatEvents(api::Layer& layer, std::span<const api::Event> events);

// The last `limit` recorded events of these operations, at either end, oldest
// first. An id with the number 0 stands for all that concerns its object.
std::vector<api::Event> LastEvents(api::Layer& layer,
                                   std::span<const api::OperationId> operations,
                                   size_t limit);

// Turns a layer's events into entries.
class Namer {
 public:
  explicit Namer(api::Layer& layer) : layer_(layer) {}

  Entry Name(const api::Event& event);
  std::string Name(api::ObjectId id);

 private:
  std::string Addressee(const api::Event& post);

  api::Layer& layer_;
  absl::flat_hash_map<api::ObjectId, std::string> objects_;
};

}  // namespace fisim::trace

#endif  // SIM_WATCH_TRACE_FORMAT_H_
