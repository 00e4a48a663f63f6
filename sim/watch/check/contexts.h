// The contexts that are the provider's, under FI_CONTEXT and FI_CONTEXT2.
#ifndef SIM_WATCH_CHECK_CONTEXTS_H_
#define SIM_WATCH_CHECK_CONTEXTS_H_

#include <sys/uio.h>

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "sim/watch/check/flights.h"
#include "sim/watch/check/memory.h"

namespace fisim::check {

// A hash table by the block of memory in which a context starts. None is longer
// than a block, so those that overlap it start there or next door.
class Contexts {
 public:
  // The first flight whose context overlaps `context` and which is `wanted`.
  template <typename Wanted>
  [[gnu::always_inline]] Flight* Find(iovec context, Wanted wanted) const {
    if (count_ == 0) return nullptr;
#pragma GCC unroll 3
    for (const int step : {-1, 0, 1}) {
      const size_t index = Index(Begin(context) / kBlockBytes + step);
      for (Link* link = buckets_[index].first; link != nullptr;
           link = link->next) {
        Flight& holder = *link->flight;
        // Overlap, for two that are not empty.
        const uintptr_t end = Begin(context) + context.iov_len;
        if (end - 1 - reinterpret_cast<uintptr_t>(holder.context) <
                context.iov_len - 1 + holder.context_bytes &&
            wanted(holder)) {
          return &holder;
        }
      }
    }
    return nullptr;
  }

  [[gnu::always_inline]] void Add(Flight& flight) {
    if (count_++ == room_) [[unlikely]]
      Grow();
    Insert(flight);
  }

  void Remove(Flight& flight) {
    if (!flight.context_link.linked()) return;
    flight.context_link.Unlink();
    --count_;
  }

 private:
  static constexpr size_t kBlockBytes = sizeof(fi_context2);

  size_t Index(uint64_t block) const {
    return block * 0x9e3779b97f4a7c15 >> shift_;
  }
  void Insert(Flight& flight) {
    const auto address = reinterpret_cast<uintptr_t>(flight.context);
    buckets_[Index(address / kBlockBytes)].Add(flight.context_link);
  }
  [[gnu::noinline]] void Grow() {
    shift_ -= 2;
    const std::vector<FlightList> old = std::exchange(
        buckets_, std::vector<FlightList>(size_t{1} << (64 - shift_)));
    room_ = buckets_.size() / 4;
    for (const FlightList& bucket : old) {
      for (Link* link = bucket.first; link != nullptr;)
        Insert(*std::exchange(link, link->next)->flight);
    }
  }

  std::vector<FlightList> buckets_;
  int shift_ = 60;
  size_t count_ = 0;
  size_t room_ = 0;
};

}  // namespace fisim::check

#endif  // SIM_WATCH_CHECK_CONTEXTS_H_
