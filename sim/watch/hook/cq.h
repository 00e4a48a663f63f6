// The relay's completion queues. They tie each entry to its operation, and keep
// the entries that faults have made or held back.
#ifndef SIM_WATCH_HOOK_CQ_H_
#define SIM_WATCH_HOOK_CQ_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <list>

#include "sim/api/cq.h"
#include "sim/api/snapshot.h"
#include "sim/watch/hook/ledger.h"
#include "sim/watch/hook/proxy.h"

namespace fisim::hook {

class Cq final : public Proxy<api::Cq, fid_cq> {
 public:
  using Proxy::Proxy;

  ssize_t Read(void* entries, size_t count, fi_addr_t* sources) override;
  ssize_t WaitAndRead(void* entries, size_t count, fi_addr_t* sources,
                      const void* condition, int timeout_ms) override;
  ssize_t ReadError(fi_cq_err_entry& entry, uint64_t flags) override;
  int Signal() override;
  const char* ErrorText(int provider_errno, const void* data, char* buffer,
                        size_t bytes) override;

  // Reports an operation that the provider never saw as failed.
  void Fail(api::Failure failure) { failures_.push_back(std::move(failure)); }
  // Drops what is held back for an endpoint that is closing.
  void Forget(const Account& account);

  bool keeps_entries() const { return !failures_.empty() || !held_.empty(); }
  api::CqState State() const;

 private:
  struct Held {
    api::Completion completion;
    Pending* operation;
  };

  // Goes through what the provider gave, and returns what the application gets.
  ssize_t Sift(ssize_t result, void* entries, fi_addr_t* sources);
  ssize_t ReleaseHeld(void* entries, size_t count, fi_addr_t* sources);
  void HandOver(const api::Completion& completion, Pending* operation,
                size_t index, void* entries, fi_addr_t* sources);

  std::deque<api::Failure> failures_;
  std::list<Held> held_;
  bool error_waits_ = false;
  bool overrun_ = false;
  bool signalled_ = false;
};

}  // namespace fisim::hook

#endif  // SIM_WATCH_HOOK_CQ_H_
