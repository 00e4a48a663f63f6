// Looks at the application's memory, and never writes to it.
#ifndef SIM_CHECK_MEMORY_H_
#define SIM_CHECK_MEMORY_H_

#include <sys/uio.h>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>

namespace fisim::check {

// A longer buffer is sampled, unless every byte is asked for.
inline constexpr size_t kDigestedWhole = 256;

// From this size malloc maps a block by itself, so that free unmaps it. Asking
// the kernel about a smaller buffer would cost more than moving it.
inline constexpr size_t kProbedFrom = size_t{128} << 10;

// The least that can be unmapped, which is probed if every byte is asked for.
inline constexpr size_t kPageBytes = 4096;

// No object lives below this address.
inline constexpr uintptr_t kLowestAddress = kPageBytes;

uint64_t DigestOfAnySize(iovec buffer, bool every_byte);

// It changes when the bytes do.
inline uint64_t Digest(iovec buffer, bool every_byte) {
  if (buffer.iov_len - sizeof(uint64_t) > sizeof(uint64_t)) {
    return DigestOfAnySize(buffer, every_byte);
  }
  const auto* bytes = static_cast<const char*>(buffer.iov_base);
  uint64_t first = 0;
  uint64_t last = 0;
  std::memcpy(&first, bytes, sizeof(first));
  std::memcpy(&last, bytes + buffer.iov_len - sizeof(last), sizeof(last));
  return std::rotl(first * 0x9e3779b97f4a7c15, 32) + last * 0xd1342543de82ef95;
}

// Whether AddressSanitizer or Valgrind's Memcheck watches this process.
extern const bool under_memory_checker;

uint64_t MarkDefined(uint64_t digest);

// Keeps Valgrind from blaming the checker for a digest of unwritten bytes.
inline uint64_t Defined(uint64_t digest) {
  return under_memory_checker ? MarkDefined(digest) : digest;
}

inline uintptr_t Begin(iovec buffer) {
  return reinterpret_cast<uintptr_t>(buffer.iov_base);
}

const char* Probe(iovec buffer, bool ask_kernel);

// Why the bytes cannot be used: "is not mapped". Null if they can, as far as is
// known; without `ask_kernel` only a memory checker knows.
inline const char* WhyUnusable(iovec buffer, bool ask_kernel) {
  const bool plausible = Begin(buffer) >= kLowestAddress &&
                         Begin(buffer) + buffer.iov_len >= Begin(buffer);
  return plausible && !ask_kernel && !under_memory_checker
             ? nullptr
             : Probe(buffer, ask_kernel);
}

inline bool Overlap(iovec a, iovec b) {
  return a.iov_len != 0 && b.iov_len != 0 &&
         (Begin(a) - Begin(b) < b.iov_len || Begin(b) - Begin(a) < a.iov_len);
}

inline bool Contains(iovec outer, iovec inner) {
  return inner.iov_len <= outer.iov_len &&
         Begin(inner) - Begin(outer) <= outer.iov_len - inner.iov_len;
}

// "64 bytes at 0x7f0000001000".
std::string Describe(iovec buffer);

}  // namespace fisim::check

#endif  // SIM_CHECK_MEMORY_H_
