#include "shim/mock/tables.h"

#include <algorithm>

namespace fisim::shim {

template <typename Fid, typename... Table>
void Tables::Replace(Table* Fid::*... slots) {
  const auto replace = []<typename T>(T*& slot, Swap<T>& swap) {
    if (slot == nullptr) return;
    swap = {.slot = &slot, .original = slot, .copy = *slot};
    // A provider of a later release may have a longer table.
    swap.copy.size = std::min(swap.copy.size, sizeof(T));
    slot = &swap.copy;
  };
  auto* object = reinterpret_cast<Fid*>(object_);
  (replace(object->*slots, std::get<Swap<Table>>(swaps_)), ...);
}

void Tables::Install() {
  Replace(&fid::ops);
  switch (object_->fclass) {
    case FI_CLASS_FABRIC:
      return Replace(&fid_fabric::ops);
    case FI_CLASS_DOMAIN:
      return Replace(&fid_domain::ops, &fid_domain::mr);
    case FI_CLASS_EP:
    case FI_CLASS_SEP:
    case FI_CLASS_TX_CTX:
    case FI_CLASS_RX_CTX:
    case FI_CLASS_SRX_CTX:
      return Replace(&fid_ep::ops, &fid_ep::cm, &fid_ep::msg, &fid_ep::tagged,
                     &fid_ep::rma, &fid_ep::atomic);
    case FI_CLASS_PEP:
      return Replace(&fid_pep::ops, &fid_pep::cm);
    case FI_CLASS_AV:
      return Replace(&fid_av::ops);
    case FI_CLASS_CQ:
      return Replace(&fid_cq::ops);
    case FI_CLASS_CNTR:
      return Replace(&fid_cntr::ops);
    case FI_CLASS_EQ:
      return Replace(&fid_eq::ops);
    default:
      return;
  }
}

void Tables::Remove() {
  const auto restore = [](auto& swap) {
    if (swap.slot != nullptr && *swap.slot == &swap.copy) {
      *swap.slot = swap.original;
    }
  };
  std::apply([&](auto&... swaps) { (restore(swaps), ...); }, swaps_);
}

}  // namespace fisim::shim
