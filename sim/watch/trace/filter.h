// Which events the live log shows: the value of FI_SIM_LOG.
//
//   endpoint=client,server/ep1 tag=0x2a event=post,match
//
// An event must meet one value of every key that is given.
#ifndef SIM_WATCH_TRACE_FILTER_H_
#define SIM_WATCH_TRACE_FILTER_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sim/watch/trace/entry.h"

namespace fisim::trace {

class Filter {
 public:
  // Both "" and "all" let every event pass.
  static absl::StatusOr<Filter> Parse(absl::string_view text);

  // To be shown every event, in order: a tag stands for the whole operation,
  // also for its events that do not name the tag.
  bool Passes(const Entry& entry);

 private:
  absl::Status Add(absl::string_view key, absl::string_view value);
  bool HasTag(const Entry& entry);

  std::vector<std::string> endpoints_;
  absl::flat_hash_set<uint64_t> tags_;
  absl::flat_hash_set<api::Event::Type> types_;
  absl::flat_hash_set<std::pair<std::string, uint32_t>> followed_;
};

}  // namespace fisim::trace

#endif  // SIM_WATCH_TRACE_FILTER_H_
