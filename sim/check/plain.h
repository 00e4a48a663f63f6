// Which posts can do without a close look. OpenLane sets the limits.
#ifndef SIM_CHECK_PLAIN_H_
#define SIM_CHECK_PLAIN_H_

#include <tuple>

#include "sim/check/watch.h"

namespace fisim::check {

inline bool IsPlainAtomic(const EndpointNotes& notes,
                          const api::Operation& operation) {
  const api::Atomic& atomic = *operation.atomic;
  const size_t bytes = AtomicBytes(operation);
  return notes.atomic ==
             std::tuple(operation.kind, atomic.datatype, atomic.op) &&
         bytes != 0 && bytes <= notes.max_atomic_bytes &&
         atomic.result.iov.size() <= 1 && atomic.compare.iov.size() <= 1;
}

// Whether a post is like one that has had a close look, and within its limits.
// A program's every post comes through here, so the tests are made together.
[[gnu::always_inline]] inline bool IsPlain(EndpointNotes& notes,
                                           const api::Operation& operation) {
  const api::Buffers& local = operation.local;
  if ((notes.plain_calls >> static_cast<int>(operation.call) & 1) == 0 ||
      local.iov.size() != 1) {
    return false;
  }
  const bool receive = api::IsReceive(operation.kind);
  Lane& lane = notes.lanes[receive ? 1 : 0];
  const size_t limit = (operation.flags & FI_INJECT) != 0
                           ? lane.max_inject_bytes
                           : lane.max_bytes;
  const uint64_t odd =
      (operation.flags & lane.odd_flags) | (operation.tag & notes.odd_tag) |
      (operation.ignore & notes.odd_ignore) |
      (operation.data & notes.odd_data) |
      (notes.forks ^ fork_count.load(std::memory_order_relaxed));
  if (odd != 0 || local.bytes > limit ||
      (Begin(local.iov[0]) < kLowestAddress && local.bytes != 0)) {
    return false;
  }
  if (!api::IsMessage(operation.kind) &&
      (operation.remote.size() != 1 ||
       operation.remote[0].key == FI_KEY_NOTAVAIL ||
       (operation.atomic != nullptr && !IsPlainAtomic(notes, operation)))) {
    return false;
  }
  if (receive && !operation.wants_completion) return false;
  if (operation.peer == lane.last_peer || lane.av == nullptr ||
      (receive && operation.peer == FI_ADDR_UNSPEC)) {
    return true;
  }
  if (!lane.av->Contains(lane.av->WithoutContext(operation.peer))) return false;
  lane.last_peer = operation.peer;
  return true;
}

// Whether a plain post lends the provider more than one bare buffer.
[[gnu::always_inline]] inline bool HasBelongings(
    const EndpointNotes& notes, const api::Operation& operation) {
  void** descriptors = operation.local.desc;
  return notes.demanding || operation.atomic != nullptr ||
         (notes.descriptors_count && descriptors != nullptr &&
          descriptors[0] != nullptr);
}

}  // namespace fisim::check

#endif  // SIM_CHECK_PLAIN_H_
