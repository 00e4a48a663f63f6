// The relay's endpoints and contexts, of every role.
#ifndef SIM_WATCH_HOOK_ENDPOINT_H_
#define SIM_WATCH_HOOK_ENDPOINT_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "sim/api/endpoint.h"
#include "sim/api/snapshot.h"
#include "sim/watch/hook/ledger.h"
#include "sim/watch/hook/proxy.h"

namespace fisim::hook {

// Makes the very call that the application made.
ssize_t Forward(fid_ep* endpoint, const api::Operation& operation);

class Endpoint final : public Proxy<api::Endpoint, fid_ep> {
 public:
  using Proxy::Proxy;

  api::EndpointState State();
  void set_connection(api::Connection connection) { connection_ = connection; }

  int Start() override;
  void Teardown() override;
  int CallWithForeign(api::Call call, std::span<::fid* const> fids,
                      uint64_t flags) override;
  void NoteBinding(Object& other, uint64_t flags) override;
  api::Connection connection() const override { return connection_; }
  ssize_t Post(const api::Operation& operation) override;
  ssize_t Cancel(void* context) override;
  int GetOption(int level, int option, void* value, size_t& bytes) override;
  int SetOption(int level, int option, const void* value,
                size_t bytes) override;
  ssize_t SizeLeft(uint64_t direction) override;
  int AtomicValid(api::Kind kind, fi_datatype datatype, fi_op op,
                  size_t& count) override;
  api::Opened<api::Endpoint> OpenAlias(uint64_t flags) override;
  api::Opened<api::Endpoint> OpenTxContext(int index,
                                           fi_tx_attr* attr) override;
  api::Opened<api::Endpoint> OpenRxContext(int index,
                                           fi_rx_attr* attr) override;
  int SetName(void* address, size_t bytes) override;
  int GetName(void* address, size_t& bytes) override;
  int GetPeer(void* address, size_t& bytes) override;
  int Listen() override;
  int Connect(const void* address, Bytes data) override;
  int Accept(Bytes data) override;
  int Reject(fid_t request, Bytes data) override;
  int Shutdown(uint64_t flags) override;

 private:
  // The fault that a post has met, which it keeps while the provider refuses
  // it.
  struct Verdict {
    api::Call call;
    std::optional<choice::Fault> fault;
  };

  // `route` is the real endpoint, or its alias.
  ssize_t Post(fid_ep* route, const api::Operation& operation);
  ssize_t PostUnwatched(fid_ep* route, const api::Operation& operation);
  std::optional<choice::Fault> FaultFor(const api::Operation& operation);
  void Fail(const api::Operation& operation, int error);
  void Enter(const api::Operation& operation,
             const std::optional<choice::Fault>& fault);
  void NoteRefusal(const api::Operation& operation, bool by_fault);
  // Makes it opaque, with all that its operations pass through.
  void Obscure();
  api::Cq* CqFor(api::Kind kind) const;
  api::PeerName OwnName();
  api::PeerName PeerOf(api::Call call, fi_addr_t address);
  // The name of the endpoint at that address, if it is in this process.
  std::string LocalName(const api::Operation& operation);
  int Become(api::Connection connection, int result);

  Account account_{.endpoint = this};
  api::Connection connection_ = api::Connection::kNone;
  api::Refusals refusals_;
  fi_addr_t refused_peer_ = FI_ADDR_UNSPEC;
  std::optional<Verdict> verdict_;
};

}  // namespace fisim::hook

#endif  // SIM_WATCH_HOOK_ENDPOINT_H_
