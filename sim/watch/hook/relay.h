// A layer that passes every call on to a real provider, so that the checker and
// the flight recorder can watch it, and faults can be made at its edge.
#ifndef SIM_WATCH_HOOK_RELAY_H_
#define SIM_WATCH_HOOK_RELAY_H_

#include <rdma/fabric.h>

#include <cstdint>
#include <map>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "sim/api/layer.h"
#include "sim/watch/check/checker.h"
#include "sim/watch/hook/edge_faults.h"
#include "sim/watch/hook/ledger.h"

namespace fisim::hook {

// All calls but the first three need the lock.
class Relay final : public api::Layer, private api::Glossary {
 public:
  // `name` is the process's. `faults` must outlive the relay.
  Relay(absl::string_view name, EdgeFaults& faults);

  // The calling thread's calls are that rank's from now on; with an empty name,
  // the process's.
  void NameThisThread(absl::string_view rank) ABSL_LOCKS_EXCLUDED(this);

  // Whether the calling thread is within a call that a relay has passed on,
  // other than a transfer or a poll.
  static bool InProvider();

  // Before the first fabric. `checker` may be null.
  void Watch(check::Checker* checker);

  // What the application gets in place of `real`.
  fid_fabric* Wrap(fid_fabric* real);

  api::Rank& CurrentRank() override;
  int Intercept(const api::Invocation& invocation) override;
  ssize_t Perform(const api::Invocation& invocation,
                  absl::FunctionRef<ssize_t()> body) override;
  int OpenOps(api::Object& object, const char* name, void** ops) override;
  api::Snapshot TakeSnapshot() override;

  // It grows with each accepted post and each entry that is read.
  uint64_t moves() const { return moves_; }
  // From now on the count of accepted posts is kept there too.
  void CountPostsIn(uint64_t& posts) { posts_ = &posts; }

  // -- For its objects --

  void NotePost() {
    ++moves_;
    if (posts_ != nullptr) ++*posts_;
  }
  void NoteEntryRead() { ++moves_; }

  // What the application has given for the object that is being opened.
  void* context() const { return context_; }
  check::Checker* checker() const { return checker_; }
  EdgeFaults& faults() const { return faults_; }
  Ledger& ledger() { return ledger_; }

  // Our object for each real one that is open.
  absl::flat_hash_map<const fid*, api::Object*>& proxies() { return proxies_; }

 private:
  std::string NameOfLocation(uint64_t /*location*/) override { return ""; }
  std::string NameOfAddressee(api::ObjectId /*endpoint*/,
                              fi_addr_t /*address*/) override {
    return "";
  }
  std::string NameOfFault(uint64_t rule) override {
    return faults_.Applied().at(rule).text;
  }
  std::string NameOfRank(uint64_t /*rank*/) override { return ""; }

  EdgeFaults& faults_;
  check::Checker* checker_ = nullptr;
  void* context_ = nullptr;
  uint64_t moves_ = 0;
  uint64_t* posts_ = nullptr;
  Ledger ledger_;
  std::map<std::string, api::Rank> ranks_;
  api::Rank* process_;
  absl::flat_hash_map<const fid*, api::Object*> proxies_;
};

}  // namespace fisim::hook

#endif  // SIM_WATCH_HOOK_RELAY_H_
