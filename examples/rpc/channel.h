// Small packets between two processes, over plain libfabric. A packet may be
// lost or overtaken. Nothing here knows of the simulator.
#ifndef EXAMPLES_RPC_CHANNEL_H_
#define EXAMPLES_RPC_CHANNEL_H_

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace rpc {

struct Packet {
  uint64_t id = 0;
  std::array<char, 56> text = {};  // Ends with a zero byte.
};

class Channel {
 public:
  static absl::StatusOr<std::unique_ptr<Channel>> Open();
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  // What the other end passes to Connect.
  const std::string& address() const { return address_; }
  absl::Status Connect(const std::string& peer);

  // False if the provider cannot take the packet now.
  bool TrySend(const Packet& packet);
  // Makes progress, and gives a packet if one has come.
  std::optional<Packet> Poll();

 private:
  struct Slot {
    fi_context2 context;  // First, so that an entry's context is its slot.
    Packet packet;
    bool posted = false;
  };

  Channel() = default;
  int OpenObjects(fi_info& info);

  std::vector<fid*> objects_;  // In the order of opening.
  fid_av* av_ = nullptr;
  fid_cq* cq_ = nullptr;
  fid_ep* ep_ = nullptr;
  std::string address_;
  fi_addr_t peer_ = FI_ADDR_UNSPEC;
  std::array<Slot, 8> slots_ = {};
};

}  // namespace rpc

#endif  // EXAMPLES_RPC_CHANNEL_H_
