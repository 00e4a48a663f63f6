#ifndef SIM_FABRIC_PROVIDER_EQ_H_
#define SIM_FABRIC_PROVIDER_EQ_H_

#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sim/api/eq.h"
#include "sim/fabric/engine/connection.h"
#include "sim/fabric/provider/waiting.h"

namespace fisim::provider {

struct InfoDeleter {
  void operator()(fi_info* info) const { fi_freeinfo(info); }
};
using InfoPtr = std::unique_ptr<fi_info, InfoDeleter>;

class ConnectionRequest final : public api::ConnectionRequest {
 public:
  // The unanswered request behind an argument, or null.
  static ConnectionRequest* Behind(fid_t handle);

  ConnectionRequest(const api::Object& eq,
                    const engine::ConnectionRequest& its_request)
      : api::ConnectionRequest(eq.layer(), eq.api_version()),
        request(its_request) {}

  const engine::ConnectionRequest request;
};

class Eq final : public api::Eq, public Waiter {
 public:
  struct Event {
    uint32_t type = 0;
    // Null for an event that the application wrote: `bytes` is then all of it.
    api::Object* source = nullptr;
    void* context = nullptr;
    uint64_t data = 0;
    int error = 0;
    std::string bytes;
    // For FI_CONNREQ.
    InfoPtr info;
    engine::ConnectionRequest request{};
  };

  Eq(api::Fabric& fabric, const fi_eq_attr& attr);

  void Add(Event event);
  // Takes out the events that name `source`, which is closing.
  std::vector<Event> Withdraw(const api::Object& source);

  ssize_t Read(uint32_t& type, void* buffer, size_t bytes,
               std::optional<int> timeout_ms, uint64_t flags) override;
  ssize_t ReadError(fi_eq_err_entry& entry, uint64_t flags) override;
  ssize_t Write(uint32_t type, const void* buffer, size_t bytes,
                uint64_t flags) override;
  const char* ErrorText(int provider_errno, const void* data, char* buffer,
                        size_t bytes) override;

  int Start() override;
  void Teardown() override { StopWaiting(); }
  int Control(int command, void* argument) override {
    return ControlWaiting(command, argument);
  }
  engine::Poller& poller() override { return poller_; }
  bool TakeNews() override { return !events_.empty(); }

 private:
  ssize_t Give(Event& event, void* buffer, size_t bytes);
  void Pop();

  engine::Poller poller_;
  size_t size_;
  uint64_t taken_ = 0;
  std::list<Event> events_;
  std::string lent_;
};

}  // namespace fisim::provider

#endif  // SIM_FABRIC_PROVIDER_EQ_H_
