// What fi_getinfo gives for hints that fi_info does not try.

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "sim/fabric/profile/bits.h"
#include "sim/fabric/profile/names.h"
#include "sim/fabric/profile/probe/pair.h"

namespace fisim::probe {
namespace {

InfoPtr Offer(const Target& target, const Setup& setup = {}) {
  InfoPtr info = GetInfo(target, setup);
  if (info == nullptr) throw Abandoned{std::string(kNotOffered)};
  return info;
}

// "MSG RMA".
std::string Brief(profile::Names names, uint64_t bits) {
  if (bits == 0) return "none";
  return absl::StrReplaceAll(profile::JoinBits(names, bits),
                             {{"FI_ORDER_", ""}, {"FI_", ""}, {" | ", " "}});
}

// " +FI_MSG +FI_RMA".
std::string Edits(absl::string_view sign, profile::Names names, uint64_t bits) {
  std::string edits;
  for (const std::string& name : NamesOfBits(names, bits)) {
    absl::StrAppend(&edits, " ", sign, name);
  }
  return edits;
}

Observation Queues(const Target& target) {
  const InfoPtr info = Offer(target);
  return {
      absl::StrCat("tx ", info->tx_attr->size, ", rx ", info->rx_attr->size)};
}

Observation Limits(const Target& target) {
  const InfoPtr info = Offer(target, {.caps = FI_TAGGED | FI_RMA});
  return {absl::StrCat("inject ", info->tx_attr->inject_size, ", iov ",
                       info->tx_attr->iov_limit, ", rma_iov ",
                       info->tx_attr->rma_iov_limit, ", data ",
                       info->domain_attr->cq_data_size)};
}

Observation Capabilities(const Target& target) {
  uint64_t tried = 0;
  uint64_t offered = 0;
  for (const auto& [cap, base] : {std::pair<uint64_t, uint64_t>{FI_ATOMIC, 0},
                                  {FI_DIRECTED_RECV, FI_MSG},
                                  {FI_SOURCE, FI_MSG},
                                  {FI_SOURCE_ERR, FI_MSG | FI_SOURCE},
                                  {FI_RMA_EVENT, FI_RMA},
                                  {FI_TRIGGER, FI_MSG},
                                  {FI_FENCE, FI_MSG}}) {
    tried |= cap;
    if (GetInfo(target, {.caps = cap | base}) != nullptr) offered |= cap;
  }
  return {Brief(profile::kCapNames, offered),
          absl::StrCat("caps=", Edits("+", profile::kCapNames, offered),
                       Edits("-", profile::kCapNames, tried & ~offered))};
}

Observation UnaskedCapabilities(const Target& target) {
  const uint64_t caps =
      Offer(target, {.caps = FI_MSG | FI_RMA})->caps & profile::kSecondaryCaps;
  // Which hosts it reaches depends on the interface.
  return {Brief(profile::kCapNames, caps & ~(FI_LOCAL_COMM | FI_REMOTE_COMM)),
          "caps_volunteered=" + JoinBits(profile::kCapNames, caps)};
}

Observation UnaskedOrder(const Target& target) {
  const uint64_t order =
      Offer(target, {.caps = FI_MSG | FI_RMA})->tx_attr->msg_order;
  if (order == 0) return {"none", "volunteers_order=false"};
  return {Brief(profile::kOrderNames, order & profile::kOrderStrict),
          "volunteers_order=true,msg_order=" +
              Edits("+", profile::kOrderNames, order)};
}

Observation OrderHint(const Target& target) {
  const InfoPtr info = GetInfo(target, {.hints = [](fi_info& hints) {
                                 hints.tx_attr->msg_order =
                                     profile::kOrderStrict;
                               }});
  if (info == nullptr)
    return {"refused", "quirks.accepts_any_order_hint=false"};
  return Whether((~info->tx_attr->msg_order & profile::kOrderStrict) != 0,
                 "accepted, not given", "given",
                 "quirks.accepts_any_order_hint");
}

Observation OrderedSizes(const Target& target) {
  const InfoPtr info = Offer(target, {.caps = FI_MSG | FI_RMA});
  const fi_ep_attr& ep = *info->ep_attr;
  const auto text = [&](size_t size) {
    return size >= ep.max_msg_size ? "any" : absl::StrCat(size);
  };
  return {absl::StrCat("raw ", text(ep.max_order_raw_size), ", war ",
                       text(ep.max_order_war_size), ", waw ",
                       text(ep.max_order_waw_size))};
}

Observation FlagHints(const Target& target) {
  const uint64_t tried = Profile{}.tx_op_flags;
  uint64_t taken = 0;
  for (uint64_t left = tried; left != 0; left &= left - 1) {
    const uint64_t flag = left & -left;
    const auto ask = [&](fi_info& hints) { hints.tx_attr->op_flags = flag; };
    if (GetInfo(target, {.caps = FI_MSG, .hints = ask})) taken |= flag;
  }
  return {Brief(profile::kOpFlagNames, tried & ~taken),
          "tx_op_flags=" + JoinBits(profile::kOpFlagNames, taken)};
}

Observation AutomaticProgress(const Target& target) {
  return Whether(GetInfo(target, {.hints =
                                      [](fi_info& hints) {
                                        hints.domain_attr->data_progress =
                                            FI_PROGRESS_AUTO;
                                      }}) != nullptr,
                 "given", "refused", "offers_auto_progress");
}

Observation ModesKept(const Target& target) {
  const InfoPtr info =
      Offer(target, {.caps = FI_MSG | FI_RMA,
                     .mr_mode = profile::kMrBasicBits | FI_MR_LOCAL});
  return {absl::StrCat(
      "mode ", Brief(profile::kModeNames, info->mode), ", mr_mode ",
      Brief(profile::kMrModeNames, info->domain_attr->mr_mode))};
}

constexpr Probe kProbes[] = {
    {"queue_sizes", Queues},
    {"limits", Limits},
    {"caps_on_offer", Capabilities},
    {"caps_given_unasked", UnaskedCapabilities},
    {"order_given_unasked", UnaskedOrder},
    {"hint_of_every_order", OrderHint},
    {"ordered_sizes", OrderedSizes},
    {"op_flags_refused", FlagHints},
    {"hint_of_auto_progress", AutomaticProgress},
    {"modes_kept", ModesKept},
};

}  // namespace

std::span<const Probe> OfferProbes() { return kProbes; }

}  // namespace fisim::probe
