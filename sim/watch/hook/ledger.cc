#include "sim/watch/hook/ledger.h"

#include <algorithm>

namespace fisim::hook {
namespace {

bool IsReceive(const Pending& operation) {
  return api::IsReceive(api::KindOf(operation.call));
}

api::QueueDepth& QueueOf(const Pending& operation) {
  return IsReceive(operation) ? operation.account->rx : operation.account->tx;
}

bool Fits(const Pending& operation, const api::Cq& cq,
          const fi_cq_tagged_entry& entry) {
  if (operation.held || (operation.cq != nullptr && operation.cq != &cq)) {
    return false;
  }
  const uint64_t flags = entry.flags;
  if ((flags & (FI_REMOTE_READ | FI_REMOTE_WRITE)) != 0) {
    // A peer's write may use up a receive, under FI_RX_CQ_DATA.
    return IsReceive(operation) && entry.op_context != nullptr;
  }
  if ((flags & (FI_SEND | FI_READ | FI_WRITE)) != 0)
    return !IsReceive(operation);
  if ((flags & (FI_RECV | FI_MULTI_RECV)) == 0) return true;
  const bool tagged = api::IsTagged(api::KindOf(operation.call));
  return IsReceive(operation) && (flags & (tagged ? FI_MSG : FI_TAGGED)) == 0;
}

bool TagFits(const Pending& operation, const api::Cq& cq,
             const fi_cq_tagged_entry& entry) {
  return cq.format() != FI_CQ_FORMAT_TAGGED ||
         api::KindOf(operation.call) != api::Kind::kTaggedRecv ||
         ((operation.tag ^ entry.tag) & ~operation.ignore) == 0;
}

}  // namespace

const Pending* Ledger::Add(Account& account, const Pending& operation) {
  const auto first = by_context_.lower_bound({operation.context, 0});
  const Pending* other =
      first != by_context_.end() && first->first.first == operation.context
          ? first->second
          : nullptr;
  Pending& added = account.pending[operation.id.number] = operation;
  added.account = &account;
  added.serial = ++last_serial_;
  by_context_[{added.context, added.serial}] = &added;
  api::QueueDepth& queue = QueueOf(added);
  queue.high_water = std::max(queue.high_water, ++queue.used);
  return other;
}

Pending* Ledger::Find(const api::Cq& cq, const fi_cq_tagged_entry& entry) {
  if ((entry.flags & FI_COLLECTIVE) != 0) return nullptr;
  Pending* oldest = nullptr;
  Pending* only = nullptr;
  size_t candidates = 0;
  for (auto each = by_context_.lower_bound({entry.op_context, 0});
       each != by_context_.end() && each->first.first == entry.op_context;
       ++each) {
    Pending& operation = *each->second;
    if (!operation.held) only = &operation;
    ++candidates;
    if (!Fits(operation, cq, entry)) continue;
    if (TagFits(operation, cq, entry)) return &operation;
    if (oldest == nullptr) oldest = &operation;
  }
  // Providers are loose with their flags, so a context of its own is proof
  // enough.
  const bool proven = candidates == 1 && entry.op_context != nullptr;
  return proven ? only : oldest;
}

void Ledger::Remove(Pending& operation) {
  by_context_.erase({operation.context, operation.serial});
  --QueueOf(operation).used;
  operation.account->pending.erase(uint32_t{operation.id.number});
}

void Ledger::Close(Account& account) {
  while (!account.pending.empty()) Remove(account.pending.begin()->second);
}

}  // namespace fisim::hook
