// Looks at the application's memory, and never changes it or crashes on it.
#ifndef SIM_CHECK_MEMORY_H_
#define SIM_CHECK_MEMORY_H_

#include <sys/uio.h>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "sim/api/guard.h"

namespace fisim::check {

// A longer buffer is sampled, unless every byte is asked for.
inline constexpr size_t kDigestedWhole = 256;

// From this size the kernel is asked whether a buffer is mapped. Each page of a
// shorter one is tried, which is quicker.
inline constexpr size_t kProbedFrom = size_t{128} << 10;

// The least that can be unmapped.
inline constexpr size_t kPageBytes = 4096;

// No object lives below this address.
inline constexpr uintptr_t kLowestAddress = kPageBytes;

// It stands for no digest. An optional would be returned through memory,
// slowly.
inline constexpr uint64_t kUnreadable = 0xe220a8397b1dcdaf;

uint64_t DigestOfAnySize(iovec buffer, bool every_byte);

// It changes when the bytes do. Nothing if those that it takes cannot be read.
[[gnu::always_inline]] inline std::optional<uint64_t> Digest(iovec buffer,
                                                             bool every_byte) {
  if (buffer.iov_len - sizeof(uint64_t) > sizeof(uint64_t)) {
    const uint64_t digest = DigestOfAnySize(buffer, every_byte);
    if (digest == kUnreadable) return std::nullopt;
    return digest;
  }
  const auto* bytes = static_cast<const char*>(buffer.iov_base);
  api::Guard guard;
  const auto first = guard.Load<uint64_t>(bytes);
  const auto last =
      guard.Load<uint64_t>(bytes + buffer.iov_len - sizeof(first));
  if (guard.failed()) return std::nullopt;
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

inline constexpr char kNotMapped[] = "is not mapped";

// Why the bytes cannot be used: "is not mapped". Null if they can, as far as is
// known.
inline const char* WhyUnusable(iovec buffer) {
  const bool plain = Begin(buffer) >= kLowestAddress &&
                     buffer.iov_len <= kPageBytes && !under_memory_checker;
  if (!plain) return Probe(buffer, buffer.iov_len >= kProbedFrom);
  return api::EndsAreThere(buffer) ? nullptr : kNotMapped;
}

// The same without a touch, for memory that need only be mapped.
inline const char* WhyUnbacked(iovec buffer) {
  return Probe(buffer, /*ask_kernel=*/true);
}

// The same by trying every page, for memory that an access has failed on. To
// try `writing`, it stores the bytes that are there.
const char* WhyAccessFailed(iovec buffer, bool writing);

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
