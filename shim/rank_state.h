// One life of a rank: its endpoints, and the one loop in which helpers wait.
#ifndef SHIM_RANK_STATE_H_
#define SHIM_RANK_STATE_H_

#include <pthread.h>

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "fisim/rank.h"
#include "shim/case.h"
#include "sim/decide/schedule/rank_mutex.h"
#include "sim/decide/schedule/runner.h"

namespace fisim::shim {

class EndpointState;

inline schedule::Wait WaitFor(absl::string_view what, absl::string_view subject,
                              Where where) {
  return {what, subject, where.file, where.line};
}

// Thread safe. It makes no libfabric call when it is destroyed.
class RankState {
 public:
  RankState(Case& run, int index, int incarnation);
  ~RankState();

  Rank& handle() { return handle_; }
  Case& run() const { return case_; }
  int index() const { return index_; }
  int incarnation() const { return incarnation_; }

  EndpointState& AddEndpoint();
  Rank::ProgressHook AddHook(std::function<void()> progress);
  // "`stem`/0" the first time, then "`stem`/1".
  std::string NextKey(absl::string_view stem);

  // `polled` is a CQ that needs no other progress, since the caller reads it.
  void Progress(const fid_cq* polled = nullptr);
  void Await(const schedule::Wait& wait, absl::FunctionRef<bool()> done,
             const fid_cq* polled = nullptr,
             absl::Duration deadline = absl::InfiniteDuration());
  std::string Fetch(absl::string_view rank, absl::string_view key,
                    const schedule::Wait& wait);

  void CloseEndpoints();
  // The same once the rank has stopped, with errors ignored.
  void DiscardEndpoints();
  // Whether objects of a utility provider, such as ofi_rxm, are still open.
  // Only once the rank has stopped, so it takes no lock.
  bool HoldsUtilityObjects() const ABSL_NO_THREAD_SAFETY_ANALYSIS;

 private:
  struct Hook {
    pthread_t thread;
    std::weak_ptr<std::function<void()>> progress;
  };

  // Endpoints form a list that only grows, so that walking it takes no lock.
  EndpointState* first() const {
    return first_.load(std::memory_order_acquire);
  }
  void CallHooks();

  Case& case_;
  const int index_;
  const int incarnation_;
  Rank handle_{*this};
  std::atomic<EndpointState*> first_ = nullptr;
  std::atomic<int> pollers_ = 0;  // Endpoints and hooks.
  std::atomic<bool> has_hooks_ = false;

  schedule::RankMutex mutex_;
  std::vector<std::unique_ptr<EndpointState>> endpoints_
      ABSL_GUARDED_BY(mutex_);
  std::vector<Hook> hooks_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, int> keys_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace fisim::shim

#endif  // SHIM_RANK_STATE_H_
