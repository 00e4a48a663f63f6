// Passes a layer's events on as they happen: to a trace file, and to
// libfabric's log.
#ifndef SIM_WATCH_TRACE_TRACER_H_
#define SIM_WATCH_TRACE_TRACER_H_

#include <rdma/fabric.h>

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "sim/api/layer.h"

struct fi_provider;

namespace fisim::trace {

class Tracer {
 public:
  struct Options {
    std::string file;                // FI_SIM_TRACE; empty for none.
    std::string log;                 // FI_SIM_LOG.
    std::string title;               // The settings that repeat the run.
    std::function<bool()> is_first;  // As for File::Open.
  };

  // Null, at next to no cost, if neither the options nor FI_LOG_LEVEL ask for
  // anything. The log speaks as `provider`; with none there is no log. Create
  // the tracer before the layer's first object, and destroy it before the
  // layer, while no call is under way.
  static absl::StatusOr<std::unique_ptr<Tracer>> Attach(
      api::Layer& layer, const Options& options, const fi_provider* provider);

  virtual ~Tracer() = default;
};

}  // namespace fisim::trace

#endif  // SIM_WATCH_TRACE_TRACER_H_
