// Values of libfabric's ABI that not every release's headers name, or name
// without a deprecation warning. Programs of any release may pass them.
#ifndef SIM_API_ABI_H_
#define SIM_API_ABI_H_

#include <rdma/fabric.h>

#include <bit>
#include <cstdint>

namespace fisim::api {

inline constexpr int kMrBasic = 1 << 0;
inline constexpr int kMrScalable = 1 << 1;
inline constexpr uint64_t kModeLocalMr = uint64_t{1} << 55;
inline constexpr uint64_t kOrderStrict = 0x1ff;
inline constexpr uint64_t kOrderData = uint64_t{1} << 16;
inline constexpr uint64_t kBindRegMr = uint64_t{1} << 59;

// What `sim` writes over the memory that mode bits hand to the provider.
inline constexpr int kContextFill = 0xc7;

// Flags and capabilities that came after 1.17. Some reuse older bits, so the
// API version decides.
inline constexpr uint64_t kTaggedDirectedRecv = uint64_t{1} << 45;
inline constexpr uint64_t kTaggedMultiRecv = uint64_t{1} << 46;
inline constexpr uint64_t kExactDirectedRecv = uint64_t{1} << 48;
inline constexpr uint64_t kAuthKey = uint64_t{1} << 57;
inline constexpr uint64_t kMrDmaBuf = uint64_t{1} << 40;

// Endpoint options that came after 1.17.
enum LaterOption : int {
  kOptSharedMemoryPermitted = 11,
  kOptMaxMsgSize,
  kOptMaxTaggedSize,
  kOptMaxRmaSize,
  kOptMaxAtomicSize,
  kOptInjectMsgSize,
  kOptInjectTaggedSize,
  kOptInjectRmaSize,
  kOptInjectAtomicSize,
};

inline constexpr uint64_t kMessageDirections = FI_SEND | FI_RECV;
inline constexpr uint64_t kRmaDirections =
    FI_READ | FI_WRITE | FI_REMOTE_READ | FI_REMOTE_WRITE;

// A capability with no direction named stands for all of its directions.
constexpr uint64_t WithImpliedDirections(uint64_t caps) {
  if ((caps & (FI_MSG | FI_TAGGED)) != 0 && (caps & kMessageDirections) == 0) {
    caps |= kMessageDirections;
  }
  if ((caps & (FI_RMA | FI_ATOMIC)) != 0 && (caps & kRmaDirections) == 0) {
    caps |= kRmaDirections;
  }
  return caps;
}

// Of the fi_context that each operation comes with under these mode bits.
constexpr size_t ContextBytes(uint64_t mode) {
  if ((mode & FI_CONTEXT2) != 0) return sizeof(fi_context2);
  return (mode & FI_CONTEXT) != 0 ? sizeof(fi_context) : 0;
}

// The tag bits that a mem_tag_format carries: all below its highest set bit.
constexpr uint64_t TagBits(uint64_t mem_tag_format) {
  return mem_tag_format == 0 ? ~uint64_t{0}
                             : ~uint64_t{0} >> std::countl_zero(mem_tag_format);
}

// The values that fit in so many bytes.
constexpr uint64_t LowBytes(size_t bytes) {
  return bytes >= sizeof(uint64_t) ? ~uint64_t{0}
                                   : (uint64_t{1} << (8 * bytes)) - 1;
}

}  // namespace fisim::api

#endif  // SIM_API_ABI_H_
