// The live log: events as lines of libfabric's own log.
#ifndef SIM_WATCH_TRACE_LOG_H_
#define SIM_WATCH_TRACE_LOG_H_

#include <rdma/fabric.h>

#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sim/watch/trace/entry.h"
#include "sim/watch/trace/filter.h"

struct fi_provider;

namespace fisim::trace {

class Log {
 public:
  // `filter` is the value of FI_SIM_LOG. Empty if nothing would be logged.
  static absl::StatusOr<std::optional<Log>> Open(const fi_provider* provider,
                                                 absl::string_view filter);

  void Add(const Entry& entry);

 private:
  Log(const fi_provider* provider, Filter filter, bool every_level)
      : provider_(provider),
        filter_(std::move(filter)),
        every_level_(every_level) {}

  const fi_provider* provider_;
  Filter filter_;
  bool every_level_;
};

}  // namespace fisim::trace

#endif  // SIM_WATCH_TRACE_LOG_H_
