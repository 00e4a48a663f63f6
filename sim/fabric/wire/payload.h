// Data on its way, as a view of the memory that it is still in.
#ifndef SIM_FABRIC_WIRE_PAYLOAD_H_
#define SIM_FABRIC_WIRE_PAYLOAD_H_

#include <sys/uio.h>

#include <cstddef>
#include <cstdint>

#include "sim/api/guard.h"
#include "sim/api/operation.h"

namespace fisim::wire {

// Its owner moves to a new generation when it takes lent memory back. A Loan
// outlives every payload that points to it.
struct Loan {
  uint32_t generation = 0;
  api::Ticket ticket = api::Ticket::kNone;
};

// So many bytes of a vector, from an offset on.
struct Payload {
  Payload Part(size_t from, size_t count) const {
    return {iov, offset + from, count, loan, generation};
  }
  bool Withdrawn() const {
    return loan != nullptr && loan->generation != generation;
  }

  const iovec* iov = nullptr;
  size_t offset = 0;
  size_t bytes = 0;
  // If set, the memory stays valid until it is Withdrawn, and need not be
  // copied by one who keeps the payload.
  const Loan* loan = nullptr;
  uint32_t generation = 0;
};

bool CopySegments(const iovec* to, size_t to_offset, Payload from);

// Copies all of `from` into the vector `to`, which must have room. The two may
// overlap. False if some of the memory is gone, or cannot be written.
[[nodiscard, gnu::always_inline]] inline bool TryCopy(const iovec* to,
                                                      size_t to_offset,
                                                      const Payload& from) {
  if (from.bytes == 0) return true;
  if (to_offset + from.bytes > to->iov_len ||
      from.offset + from.bytes > from.iov->iov_len) [[unlikely]] {
    return CopySegments(to, to_offset, from);
  }
  return api::TryMove(
      static_cast<char*>(to->iov_base) + to_offset,
      static_cast<const char*>(from.iov->iov_base) + from.offset, from.bytes);
}

[[gnu::cold]] void ComplainOfLostData();
[[gnu::cold]] void ReplaceLostData(void* to, size_t bytes);

// The same where there is no operation to fail, so that the user is told.
[[gnu::always_inline]] inline void Copy(const iovec* to, size_t to_offset,
                                        const Payload& from) {
  if (!TryCopy(to, to_offset, from)) [[unlikely]]
    ComplainOfLostData();
}

// `to` is our own memory. If the data is lost it gets zeros, so that the run
// still repeats.
[[gnu::always_inline]] inline void Copy(void* to, const Payload& from) {
  const iovec whole{to, from.bytes};
  if (!TryCopy(&whole, 0, from)) [[unlikely]]
    ReplaceLostData(to, from.bytes);
}

}  // namespace fisim::wire

#endif  // SIM_FABRIC_WIRE_PAYLOAD_H_
