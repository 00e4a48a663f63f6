// One FI_EP_RDM endpoint with all that it needs, on a provider that is being
// probed. Unlike the test kit's helpers, it never makes progress unasked, since
// what happens without progress is among the things to find out.
#ifndef SIM_FABRIC_PROFILE_PROBE_SIDE_H_
#define SIM_FABRIC_PROFILE_PROBE_SIDE_H_

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "sim/fabric/profile/names.h"
#include "sim/fabric/profile/probe/probe.h"

namespace fisim::probe {

// Thrown where a probe cannot go on. The text becomes what it saw.
struct Abandoned {
  std::string why;
};

using profile::ReturnText;

struct FreeInfo {
  void operator()(fi_info* info) const { fi_freeinfo(info); }
};
using InfoPtr = std::unique_ptr<fi_info, FreeInfo>;

struct Setup {
  uint64_t caps = FI_MSG | FI_TAGGED;
  size_t cq_size = 0;
  fi_av_type av_type = FI_AV_TABLE;
  bool selective_completion = false;
  // Offered at once. Other mr_mode bits are offered only if that is refused.
  int mr_mode = 0;
  std::function<void(fi_info&)> hints;
};

// Null if the provider refuses.
InfoPtr GetInfo(const Target& target, const Setup& setup);

// An entry of a CQ, or an error entry.
struct Entry : fi_cq_tagged_entry {
  fi_addr_t source = FI_ADDR_NOTAVAIL;
  int error = 0;
  size_t excess = 0;
};

// Memory that peers may access, in the terms of fi_read and fi_write.
struct Window {
  static constexpr size_t kSize = 4096;

  char* memory;
  uint64_t address;
  uint64_t key;
};

class Side {
 public:
  static constexpr size_t kBufferSize = size_t{1} << 20;

  Side(const Target& target, const Setup& setup);

  const fi_info& info() const { return *info_; }
  fid_domain* domain() const { return domain_; }
  fid_ep* ep() const { return ep_; }
  fid_av* av() const { return av_; }
  fid_cq* tx_cq() const { return tx_cq_; }
  fid_cq* rx_cq() const { return rx_cq_; }

  // kBufferSize bytes each, under one descriptor.
  char* out() { return memory_.data(); }
  char* in() { return out() + kBufferSize; }
  void* desc() const { return desc_; }
  // A zeroed fi_context2.
  void* NewContext() { return &contexts_.emplace_back(); }

  // Closes the endpoint and the regions that are bound to it. The CQs stay.
  void CloseEndpoint();

  std::string Address() const;
  fi_addr_t Insert(const std::string& address);
  Window Expose(uint64_t access = FI_REMOTE_READ | FI_REMOTE_WRITE);

  // Moves what the CQs hold to `transmitted` and `received`, and says whether
  // there was anything.
  bool Poll();
  // Makes progress, and takes nothing from the CQs.
  void Nudge();

  std::deque<Entry> transmitted;
  std::deque<Entry> received;

 private:
  // Closes objects in the reverse of their order, even if the constructor of
  // their Side does not finish.
  struct Objects : std::vector<fid*> {
    ~Objects();
  };

  fid_mr* Register(void* memory, size_t size, uint64_t access);

  std::vector<char> memory_;
  std::deque<fi_context2> contexts_;
  InfoPtr info_;
  Objects objects_;
  fid_domain* domain_ = nullptr;
  fid_av* av_ = nullptr;
  fid_cq* tx_cq_ = nullptr;
  fid_cq* rx_cq_ = nullptr;
  fid_ep* ep_ = nullptr;
  void* desc_ = nullptr;
};

}  // namespace fisim::probe

#endif  // SIM_FABRIC_PROFILE_PROBE_SIDE_H_
