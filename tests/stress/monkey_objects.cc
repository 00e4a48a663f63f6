#include <algorithm>

#include "tests/stress/monkey.h"

namespace fisim::stress {

Monkey::Monkey(Rank& self, uint64_t seed) : random_(seed) {
  constexpr fi_ep_type kTypes[] = {FI_EP_RDM, FI_EP_MSG, FI_EP_DGRAM};
  const uint64_t extras =
      (OneIn(2) ? FI_DIRECTED_RECV : 0) | (OneIn(3) ? FI_SOURCE : 0);
  const fi_progress progress = OneIn(3) ? FI_PROGRESS_AUTO : FI_PROGRESS_MANUAL;
  for (size_t i = 0; i < infos_.size(); ++i) {
    uint64_t caps = FI_MSG | FI_TAGGED;
    if (kTypes[i] != FI_EP_DGRAM)
      caps |= FI_RMA | FI_ATOMIC | FI_RMA_EVENT | FI_MULTI_RECV | FI_FENCE |
              FI_TRIGGER;
    if (kTypes[i] == FI_EP_RDM) caps |= extras;
    const InfoPtr hints =
        self.Hints({.caps = caps, .type = kTypes[i], .progress = progress});
    hints->tx_attr->size = hints->rx_attr->size = 16;
    if (OneIn(3))
      hints->tx_attr->comp_order = hints->rx_attr->comp_order = 0x1ff;
    infos_[i] = self.GetInfo(*hints);
  }
  fabric_ = Open<fid_fabric>([&](auto** out) {
    return fi_fabric(infos_[0]->fabric_attr, out, nullptr);
  });
  domain_ = Open<fid_domain>([&](auto** out) {
    return fi_domain(fabric_, infos_[0].get(), out, nullptr);
  });
}

uint64_t Monkey::Mostly(std::initializer_list<uint64_t> usual) {
  return OneIn(16) ? random_() >> Below(64)
                   : usual.begin()[Below(usual.size())];
}

fid* Monkey::PickFid(size_t fid_class) {
  const bool closed_too = OneIn(20);
  fid* picked = nullptr;
  uint64_t skip = Below(3);
  for (auto each = objects_.rbegin(); each != objects_.rend(); ++each) {
    if (each->fid_class != fid_class || (each->closed && !closed_too)) continue;
    picked = each->handle;
    if (skip-- == 0) break;
  }
  return picked;
}

fid* Monkey::Any() { return objects_[Below(objects_.size())].handle; }

void Monkey::Step() {
  const uint64_t what = Below(100);
  if (what < 45) return Transfer();
  if (what < 70) return Poll();
  if (what < 77) return PollEvents();
  if (what < 80) return OpenEndpoint(infos_[OneIn(4) ? 2 : 0].get());
  if (what < 86) return OpenOther();
  if (what < 89) return Connect();
  if (what < 95) return Meddle();
  Close();
}

void Monkey::OpenEndpoint(fi_info* info) {
  auto* ep = Open<fid_ep>(
      [&](auto** out) { return fi_endpoint(domain_, info, out, nullptr); });
  if (ep == nullptr) return;
  const auto bind = [&](size_t fid_class, uint64_t flags) {
    fid* other = PickFid(fid_class);
    if (other != nullptr && !OneIn(12)) fi_ep_bind(ep, other, flags);
  };
  bind(FI_CLASS_CQ, FI_TRANSMIT | (OneIn(4) ? FI_SELECTIVE_COMPLETION : 0));
  bind(FI_CLASS_CQ, FI_RECV);
  const bool connected = info->ep_attr->type == FI_EP_MSG;
  bind(connected ? FI_CLASS_EQ : FI_CLASS_AV, 0);
  if (OneIn(3))
    bind(FI_CLASS_CNTR, Mostly({FI_SEND | FI_WRITE, FI_RECV, FI_REMOTE_WRITE}));
  if (OneIn(4)) bind(FI_CLASS_SRX_CTX, 0);
  if (OneIn(4)) bind(FI_CLASS_STX_CTX, 0);
  if (info->handle != nullptr) {
    if (!OneIn(8)) fi_accept(ep, memory_.data(), Below(300));
  } else if (!connected && !OneIn(8)) {
    fi_enable(ep);
    std::array<char, 64> name{};
    size_t size = name.size();
    auto* av = Pick<fid_av>(FI_CLASS_AV);
    if (av != nullptr && fi_getname(&ep->fid, name.data(), &size) == 0) {
      fi_av_insert(av, name.data(), 1, nullptr, 0, nullptr);
    }
  }
}

void Monkey::OpenOther() {
  const auto wait = static_cast<fi_wait_obj>(Below(FI_WAIT_POLLFD + 1));
  auto* set = Pick<fid_wait>(FI_CLASS_WAIT);
  auto* scalable = Pick<fid_ep>(FI_CLASS_SEP);
  const int index = static_cast<int>(Below(3)) - 1;
  fi_cq_attr cq{.size = Below(12),
                .format = static_cast<fi_cq_format>(Below(5)),
                .wait_obj = wait,
                .wait_set = set};
  fi_cntr_attr counter{.wait_obj = wait, .wait_set = set};
  fi_eq_attr eq{
      .size = 4, .wait_obj = OneIn(2) ? wait : FI_WAIT_UNSPEC, .wait_set = set};
  fi_av_attr av{.type = OneIn(6) ? FI_AV_MAP : FI_AV_TABLE,
                .rx_ctx_bits = static_cast<int>(Below(3)),
                .name = OneIn(6) ? "shared" : nullptr};
  fi_wait_attr wait_set{.wait_obj = wait};
  switch (Below(16)) {
    case 0:
    case 1:
    case 2:
      Open<fid_cq>(
          [&](auto** out) { return fi_cq_open(domain_, &cq, out, nullptr); });
      break;
    case 3:
      Open<fid_cntr>([&](auto** out) {
        return fi_cntr_open(domain_, &counter, out, nullptr);
      });
      break;
    case 4:
      Open<fid_eq>(
          [&](auto** out) { return fi_eq_open(fabric_, &eq, out, nullptr); });
      break;
    case 5:
      if (PickFid(FI_CLASS_AV) != nullptr && !OneIn(4)) break;
      Open<fid_av>(
          [&](auto** out) { return fi_av_open(domain_, &av, out, nullptr); });
      break;
    case 6:
    case 7:
      Open<fid_mr>([&](auto** out) {
        return fi_mr_reg(domain_, &memory_[Below(kMaxBytes)],
                         Below(2 * kMaxBytes),
                         Mostly({FI_REMOTE_READ | FI_REMOTE_WRITE}), 0,
                         Mostly({0, 1, 2}), 0, out, nullptr);
      });
      break;
    case 8:
      Open<fid_ep>([&](auto** out) {
        return fi_srx_context(domain_, nullptr, out, nullptr);
      });
      break;
    case 9:
      Open<fid_stx>([&](auto** out) {
        return fi_stx_context(domain_, nullptr, out, nullptr);
      });
      break;
    case 10:
      Open<fid_ep>([&](auto** out) {
        return fi_scalable_ep(domain_, infos_[0].get(), out, nullptr);
      });
      break;
    case 11:
      if (scalable == nullptr) break;
      Open<fid_ep>([&](auto** out) {
        return OneIn(2) ? fi_tx_context(scalable, index, nullptr, out, nullptr)
                        : fi_rx_context(scalable, index, nullptr, out, nullptr);
      });
      break;
    case 12:
      if (auto* ep = Pick<fid_ep>(FI_CLASS_EP)) {
        Open<fid_ep>([&](auto** out) {
          return fi_ep_alias(ep, out,
                             Mostly({FI_TRANSMIT, FI_RECV}) & ~FI_TRIGGER);
        });
      }
      break;
    case 13:
      Open<fid_wait>(
          [&](auto** out) { return fi_wait_open(fabric_, &wait_set, out); });
      break;
    default:
      Open<fid_poll>(
          [&](auto** out) { return fi_poll_open(domain_, nullptr, out); });
  }
}

void Monkey::Connect() {
  auto* listener = Pick<fid_pep>(FI_CLASS_PEP);
  if (listener == nullptr || OneIn(8)) {
    listener = Open<fid_pep>([&](auto** out) {
      return fi_passive_ep(fabric_, infos_[1].get(), out, nullptr);
    });
    if (fid* eq = PickFid(FI_CLASS_EQ)) fi_pep_bind(listener, eq, 0);
    fi_listen(listener);
  }
  std::array<char, 64> name{};
  size_t size = name.size();
  fi_getname(&listener->fid, name.data(), &size);
  const size_t before = objects_.size();
  OpenEndpoint(infos_[1].get());
  if (objects_.size() == before) return;
  fi_connect(reinterpret_cast<fid_ep*>(objects_.back().handle), name.data(),
             memory_.data(), Below(300));
}

void Monkey::Meddle() {
  constexpr size_t kClasses[] = {
      FI_CLASS_EP,     FI_CLASS_EP,      FI_CLASS_SEP, FI_CLASS_TX_CTX,
      FI_CLASS_RX_CTX, FI_CLASS_SRX_CTX, FI_CLASS_PEP};
  auto* ep = Pick<fid_ep>(kClasses[Below(std::size(kClasses))]);
  auto* av = Pick<fid_av>(FI_CLASS_AV);
  auto* counter = Pick<fid_cntr>(FI_CLASS_CNTR);
  auto* poll = Pick<fid_poll>(FI_CLASS_POLL);
  fi_addr_t address = Mostly({0, 1, 2});
  fid* any = Any();
  switch (Below(8)) {
    case 0:
    case 1:
      any->ops->bind(any, Any(),
                     Mostly({0, FI_TRANSMIT, FI_RECV, FI_REMOTE_WRITE}));
      if (ep != nullptr) fi_ep_bind(ep, any, Mostly({0, FI_TRANSMIT, FI_RECV}));
      break;
    case 2:
      fi_control(ep != nullptr && OneIn(2) ? &ep->fid : any, FI_ENABLE,
                 nullptr);
      break;
    case 3:
      if (ep != nullptr)
        fi_cancel(&ep->fid, &contexts_[Below(contexts_.size())]);
      break;
    case 4:
      if (ep != nullptr) fi_shutdown(ep, 0);
      break;
    case 5:
      if (av != nullptr) fi_av_remove(av, &address, 1, 0);
      break;
    case 6:
      if (counter != nullptr) fi_cntr_add(counter, 1);
      fi_trywait(fabric_, &any, 1);
      break;
    default:
      if (poll != nullptr) (OneIn(3) ? fi_poll_del : fi_poll_add)(poll, any, 0);
  }
}

void Monkey::Close() {
  // The fabric and the domain come first, and stay.
  if (objects_.size() <= 2) return;
  Object& object = objects_[2 + Below(objects_.size() - 2)];
  if (fi_close(object.handle) == 0) object.closed = true;
}

void Monkey::Poll() {
  std::array<fi_cq_tagged_entry, 4> entries{};
  std::array<fi_addr_t, 4> sources{};
  std::array<void*, 4> ready{};
  for (const Object& object : objects_) {
    if (!OneIn(2) || (object.closed && !OneIn(20))) continue;
    if (object.fid_class == FI_CLASS_CNTR)
      fi_cntr_read(reinterpret_cast<fid_cntr*>(object.handle));
    if (object.fid_class == FI_CLASS_WAIT)
      fi_wait(reinterpret_cast<fid_wait*>(object.handle), 0);
    if (object.fid_class == FI_CLASS_POLL)
      fi_poll(reinterpret_cast<fid_poll*>(object.handle), ready.data(), 4);
    if (object.fid_class != FI_CLASS_CQ) continue;
    auto* cq = reinterpret_cast<fid_cq*>(object.handle);
    const ssize_t count =
        fi_cq_readfrom(cq, entries.data(), Below(5), sources.data());
    fi_cq_err_entry error{};
    if (count == -FI_EAVAIL) fi_cq_readerr(cq, &error, 0);
    completions_ += std::max<ssize_t>(count, 0);
  }
}

void Monkey::PollEvents() {
  auto* eq = Pick<fid_eq>(FI_CLASS_EQ);
  if (eq == nullptr) return;
  uint32_t event = 0;
  fi_eq_cm_entry entry{};
  fi_eq_err_entry error{};
  const ssize_t result = fi_eq_read(eq, &event, &entry, sizeof(entry), 0);
  if (result == -FI_EAVAIL) fi_eq_readerr(eq, &error, 0);
  if (result < 0) return;
  if (event == FI_CONNECTED) ++connections_;
  if (event != FI_CONNREQ) return;
  const InfoPtr info(entry.info);
  if (OneIn(4))
    fi_reject(reinterpret_cast<fid_pep*>(entry.fid), info->handle, nullptr, 0);
  if (!OneIn(6)) OpenEndpoint(info.get());
}

size_t Monkey::CleanUp() {
  for (bool closed_any = true; closed_any;) {
    closed_any = false;
    for (auto each = objects_.rbegin(); each != objects_.rend(); ++each) {
      if (!each->closed && fi_close(each->handle) == 0)
        each->closed = closed_any = true;
    }
  }
  return std::ranges::count(objects_, false, &Object::closed);
}

}  // namespace fisim::stress
