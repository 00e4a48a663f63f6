#include "sim/engine/region_table.h"

#include <algorithm>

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
  regions_.emplace(key, &region);
}

void RegionTable::Remove(uint64_t key) {
  regions_.erase(key);
  recent_ = nullptr;
  if (closed_keys_.size() < kClosedKeysKept) closed_keys_.emplace_back();
  closed_keys_[closed_count_++ % kClosedKeysKept] = key;
}

void RegionTable::Look(uint64_t key) {
  auto found = regions_.find(key);
  recent_ = found == regions_.end() ? nullptr : found->second;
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
