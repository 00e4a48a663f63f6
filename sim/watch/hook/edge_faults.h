// The part of a fault script that can be carried out on a real provider, from
// outside it: refusals, failures, and completions that come late or never.
#ifndef SIM_WATCH_HOOK_EDGE_FAULTS_H_
#define SIM_WATCH_HOOK_EDGE_FAULTS_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "sim/api/object.h"
#include "sim/api/operation.h"
#include "sim/decide/choice/chooser.h"
#include "sim/decide/choice/faults.h"

namespace fisim::hook {

// Not thread safe.
class EdgeFaults {
 public:
  struct Options {
    // Whether OnCall can be told who an operation's peer is.
    bool names_peers = false;
    // Whether the simulator is below, and takes the rules on links and ranks.
    bool only_call_rules = false;
  };

  // Rules with a probability draw from the seed.
  EdgeFaults(std::optional<uint64_t> seed, Options options);

  // As choice::Faults::Listen.
  void Listen(std::function<void(absl::string_view, int)> listener) {
    faults_.Listen(std::move(listener));
  }

  // Takes a script, or the path of one. The statements that need the inside of
  // a fabric are set aside, and are no mistake.
  absl::Status Add(absl::string_view script_or_path);

  bool empty() const { return faults_.empty(); }
  bool names_peers() const { return options_.names_peers; }
  std::vector<choice::RuleReport> Applied() const { return faults_.Report(); }
  const std::vector<std::string>& not_applied() const { return not_applied_; }

  // `operation` is null unless the call is a data transfer.
  std::optional<choice::Fault> OnCall(api::Object& object, api::Call call,
                                      const api::Operation* operation = nullptr,
                                      absl::string_view peer = "");

  // What the fault makes its call return; 0 if the call goes on.
  static int Result(const std::optional<choice::Fault>& fault);

  absl::Duration Now() const;
  // Whether a completion is still kept back by this fault of that time.
  bool Holds(const choice::Fault& fault, absl::Duration since) const;

 private:
  struct Count {
    uint64_t accepted = 0;
    uint32_t refused = 0;  // Since the last accepted call.
  };

  const Options options_;
  const int64_t start_ns_;
  choice::Chooser chooser_;
  choice::Faults faults_;
  std::vector<std::string> not_applied_;
  absl::flat_hash_map<std::pair<api::ObjectId, api::Call>, Count> counts_;
};

}  // namespace fisim::hook

#endif  // SIM_WATCH_HOOK_EDGE_FAULTS_H_
