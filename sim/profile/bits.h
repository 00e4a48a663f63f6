// Groups of libfabric's flags, and the constants that some supported release
// lacks or deprecates. Their values are part of libfabric's ABI.
#ifndef SIM_PROFILE_BITS_H_
#define SIM_PROFILE_BITS_H_

#include <rdma/fabric.h>

#include <cstdint>

#include "fisim/profile.h"

namespace fisim::profile {

inline constexpr uint64_t kLocalMr = uint64_t{1} << 55;
inline constexpr int kMrBasic = 1;
inline constexpr int kMrScalable = 2;
inline constexpr uint64_t kOrderStrict = 0x1ff;
inline constexpr uint64_t kOrderData = uint64_t{1} << 16;
inline constexpr uint32_t kSockaddrIp = 17;
inline constexpr uint32_t kProviderSpecific = uint32_t{1} << 31;
// The fi_getinfo flag with which a utility provider asks for its core.
inline constexpr uint64_t kCoreProviderOnly = uint64_t{1} << 59;

inline constexpr uint64_t kMessageCaps = FI_MSG | FI_TAGGED;
inline constexpr uint64_t kMemoryCaps = FI_RMA | FI_ATOMIC;
inline constexpr uint64_t kMessageDirections = FI_SEND | FI_RECV;
inline constexpr uint64_t kTargetDirections = FI_REMOTE_READ | FI_REMOTE_WRITE;
inline constexpr uint64_t kMemoryDirections =
    FI_READ | FI_WRITE | kTargetDirections;
inline constexpr uint64_t kSecondaryCaps =
    FI_MULTI_RECV | FI_TRIGGER | FI_FENCE | FI_RMA_EVENT | FI_SOURCE |
    FI_SOURCE_ERR | FI_SHARED_AV | FI_LOCAL_COMM | FI_REMOTE_COMM;
// Every capability that the simulator has.
inline constexpr uint64_t kSimulatedCaps =
    kMessageCaps | kMemoryCaps | kMessageDirections | kMemoryDirections |
    kSecondaryCaps | FI_DIRECTED_RECV | FI_NAMED_RX_CTX | kAvUserId;

inline constexpr uint64_t kSimulatedModes =
    FI_CONTEXT | FI_CONTEXT2 | FI_MSG_PREFIX | FI_ASYNC_IOV | FI_RX_CQ_DATA;

// What FI_MR_BASIC stands for.
inline constexpr int kMrBasicBits =
    FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
inline constexpr int kSimulatedMrModes =
    kMrBasicBits | FI_MR_LOCAL | FI_MR_RAW | FI_MR_RMA_EVENT | FI_MR_ENDPOINT;

inline constexpr uint64_t kAllOrders = kOrderStrict | uint64_t{0xff} << 32;

// Adds the directions that `caps` implies by naming none.
constexpr uint64_t WithDirections(uint64_t caps) {
  if ((caps & kMessageCaps) && !(caps & kMessageDirections)) {
    caps |= kMessageDirections;
  }
  if ((caps & kMemoryCaps) && !(caps & kMemoryDirections)) {
    caps |= kMemoryDirections;
  }
  return caps;
}

}  // namespace fisim::profile

#endif  // SIM_PROFILE_BITS_H_
