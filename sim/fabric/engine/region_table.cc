#include "sim/fabric/engine/region_table.h"

#include <algorithm>
#include <utility>

#include "sim/util/invariant.h"

namespace fisim::engine {
namespace {

constexpr size_t kClosedKeysKept = 4096;

uint64_t FirstByte(const api::Region& facts) {
  return facts.iov().empty()
             ? 0
             : reinterpret_cast<uintptr_t>(facts.iov()[0].iov_base);
}

}  // namespace

void RegionTable::Add(uint64_t key, Region& region) {
  region.base = virtual_addresses_ ? FirstByte(*region.facts) : 0;
  for (const iovec& segment : region.facts->iov())
    region.bytes += segment.iov_len;
  FISIM_INVARIANT(!Contains(key));
  if (++count_ > chains_.size()) Grow();
  region.key = key;
  Place(key) = &region;
}

void RegionTable::Grow() {
  shift_ -= 2;
  for (Region* chain :
       std::exchange(chains_, std::vector<Region*>(4 * chains_.size()))) {
    while (chain != nullptr) {
      Place(chain->key) = chain;
      chain = std::exchange(chain->next, nullptr);
    }
  }
}

void RegionTable::Remove(uint64_t key) {
  Region*& place = Place(key);
  place = place->next;
  --count_;
  recent_ = nullptr;
  if (closed_keys_.size() < kClosedKeysKept) closed_keys_.emplace_back();
  closed_keys_[closed_count_++ % kClosedKeysKept] = key;
}

void RegionTable::Look(uint64_t key) {
  recent_ = Place(key);
  recent_key_ = key;
}

api::Denial RegionTable::Explain(uint64_t key, uint64_t address, uint64_t bytes,
                                 uint64_t access, api::ObjectId endpoint) {
  api::Denial denial{.virtual_addresses = virtual_addresses_,
                     .needed = access,
                     .key = key,
                     .address = address,
                     .bytes = bytes};
  Look(key);
  if (recent_ == nullptr) {
    denial.reason = std::ranges::count(closed_keys_, key) != 0
                        ? api::Denial::kClosedKey
                        : api::Denial::kUnknownKey;
    return denial;
  }
  denial.reason = Reason(*recent_, address, bytes, access, endpoint);
  denial.granted = recent_->facts->access();
  denial.region_address = FirstByte(*recent_->facts);
  denial.region_bytes = recent_->bytes;
  return denial;
}

}  // namespace fisim::engine
