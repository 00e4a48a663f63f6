// A case on a real provider with fisim's hook in between, which FI_HOOK=fisim
// asks for. The hook applies the faults that can be made at the API's edge, and
// has the checker watch.
#ifndef SHIM_EDGE_H_
#define SHIM_EDGE_H_

#include <memory>
#include <span>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "fisim/settings.h"
#include "shim/peers.h"
#include "sim/util/mutex.h"
#include "sim/watch/hook/hook.h"

namespace fisim::shim {

// It stands in for the case's Peers, so that a fault which one rank injects
// reaches the hooks of the other processes too.
class Edge final : public Peers {
 public:
  static bool Wanted(const Settings& settings);
  // After Simulation::MakeLoadable, and before the first libfabric call.
  static absl::Status MakeLoadable();

  // `suppressed` adds to the settings' rules. `peers` may be null.
  static absl::StatusOr<std::unique_ptr<Edge>> Create(
      Settings settings, std::span<const std::string> suppressed, Peers* peers);
  Edge(std::unique_ptr<Hook> hook, Peers* peers)
      : hook_(std::move(hook)), peers_(peers) {}

  Hook& hook() const { return *hook_; }
  // `everywhere` is for a script that only this process knows of.
  absl::Status Inject(absl::string_view script, bool everywhere);

  // Its answer never changes.
  bool Hosts(int rank) override ABSL_NO_THREAD_SAFETY_ANALYSIS {
    return peers_->Hosts(rank);
  }
  void Send(absl::string_view key, absl::string_view value) override;
  void Poll(absl::FunctionRef<void(absl::string_view, absl::string_view)>
                receive) override;

 private:
  const std::unique_ptr<Hook> hook_;
  util::Mutex mutex_;
  Peers* const peers_ ABSL_PT_GUARDED_BY(mutex_);
};

}  // namespace fisim::shim

#endif  // SHIM_EDGE_H_
