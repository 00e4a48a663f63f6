#ifndef SIM_FABRIC_PROVIDER_CQ_H_
#define SIM_FABRIC_PROVIDER_CQ_H_

#include <optional>
#include <string>

#include "sim/api/cq.h"
#include "sim/fabric/engine/completion_queue.h"
#include "sim/fabric/provider/waiting.h"

namespace fisim::provider {

class Cq final : public api::Cq, public Waiter {
 public:
  static api::Opened<api::Cq> Open(api::Domain& domain, fi_cq_attr attr);
  Cq(api::Domain& domain, const fi_cq_attr& attr);

  engine::CompletionQueue& queue() { return *queue_; }
  api::CqState Describe() const;

  ssize_t Read(void* entries, size_t count, fi_addr_t* sources) override;
  ssize_t WaitAndRead(void* entries, size_t count, fi_addr_t* sources,
                      const void* condition, int timeout_ms) override;
  ssize_t ReadError(fi_cq_err_entry& entry, uint64_t flags) override;
  int Signal() override;
  const char* ErrorText(int provider_errno, const void* data, char* buffer,
                        size_t bytes) override;
  size_t unread_errors() const override { return queue_->CountErrors(); }

  int Start() override;
  void Teardown() override;
  int Control(int command, void* argument) override {
    return ControlWaiting(command, argument);
  }
  engine::Poller& poller() override { return queue_->poller; }
  bool TakeNews() override {
    return queue_->depth() != 0 || std::exchange(signalled_, false);
  }

 private:
  ssize_t ReadFreely(void* entries, size_t count, fi_addr_t* sources);
  // As a recording says. `polling` is as for Sequencer::Arrange.
  [[gnu::noinline]] ssize_t ReadInOrder(void* entries, size_t count,
                                        fi_addr_t* sources, bool polling);
  // For a queue with an error: whether nothing can be read before it.
  [[gnu::noinline]] bool ErrorComesFirst();
  // Hands out what can be read, of which there is something.
  ssize_t Take(void* entries, size_t count, fi_addr_t* sources);
  // Hands out the first `count` successes.
  ssize_t Give(void* entries, size_t count, fi_addr_t* sources);
  template <size_t kEntryBytes>
  inline void Copy(void* entries, size_t count);
  [[gnu::noinline]] void CopySources(fi_addr_t* sources, size_t count);

  std::optional<engine::CompletionQueue> queue_;
  bool signalled_ = false;
  std::string lent_;
};

}  // namespace fisim::provider

#endif  // SIM_FABRIC_PROVIDER_CQ_H_
