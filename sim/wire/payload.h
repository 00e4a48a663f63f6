// Data on its way, as a view of the memory that it is still in.
#ifndef SIM_WIRE_PAYLOAD_H_
#define SIM_WIRE_PAYLOAD_H_

#include <sys/uio.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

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

void CopySegments(const iovec* to, size_t to_offset, Payload from);

// Copies all of `from` into the vector `to`, which must have room.
[[gnu::always_inline]] inline void Copy(const iovec* to, size_t to_offset,
                                        const Payload& from) {
  if (from.bytes == 0) return;
  if (to_offset + from.bytes > to->iov_len ||
      from.offset + from.bytes > from.iov->iov_len) [[unlikely]] {
    CopySegments(to, to_offset, from);
    return;
  }
  char* target = static_cast<char*>(to->iov_base) + to_offset;
  const char* source =
      static_cast<const char*>(from.iov->iov_base) + from.offset;
  // An endpoint may write to its own memory, so the two can overlap.
  if (from.bytes - 8 <= 8) {
    // Two words that may overlap are much quicker than a call.
    uint64_t head = 0;
    uint64_t tail = 0;
    std::memcpy(&head, source, 8);
    std::memcpy(&tail, source + from.bytes - 8, 8);
    std::memcpy(target, &head, 8);
    std::memcpy(target + from.bytes - 8, &tail, 8);
  } else {
    std::memmove(target, source, from.bytes);
  }
}

[[gnu::always_inline]] inline void Copy(void* to, const Payload& from) {
  const iovec whole{to, from.bytes};
  Copy(&whole, 0, from);
}

}  // namespace fisim::wire

#endif  // SIM_WIRE_PAYLOAD_H_
