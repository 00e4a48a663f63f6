#include "examples/rpc/channel.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>

namespace rpc {

absl::StatusOr<std::unique_ptr<Channel>> Channel::Open() {
  std::unique_ptr<Channel> channel(new Channel);
  fi_info* hints = fi_allocinfo();
  hints->caps = FI_MSG;
  hints->mode = FI_CONTEXT | FI_CONTEXT2;
  hints->ep_attr->type = FI_EP_RDM;
  hints->tx_attr->inject_size = sizeof(Packet);
  hints->rx_attr->size = channel->slots_.size();
  hints->domain_attr->mr_mode =
      FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
  fi_info* info = nullptr;
  int error = fi_getinfo(FI_VERSION(1, 12), nullptr, nullptr, 0, hints, &info);
  if (error == 0) error = channel->OpenObjects(*info);
  fi_freeinfo(info);
  fi_freeinfo(hints);
  if (error != 0) return absl::UnavailableError(fi_strerror(-error));
  return channel;
}

int Channel::OpenObjects(fi_info& info) {
  fid_fabric* fabric = nullptr;
  if (int error = fi_fabric(info.fabric_attr, &fabric, nullptr)) return error;
  objects_.push_back(&fabric->fid);
  fid_domain* domain = nullptr;
  if (int error = fi_domain(fabric, &info, &domain, nullptr)) return error;
  objects_.push_back(&domain->fid);
  fi_av_attr av_attr = {.type = FI_AV_TABLE};
  if (int error = fi_av_open(domain, &av_attr, &av_, nullptr)) return error;
  objects_.push_back(&av_->fid);
  fi_cq_attr cq_attr = {.size = info.tx_attr->size + info.rx_attr->size,
                        .format = FI_CQ_FORMAT_CONTEXT};
  if (int error = fi_cq_open(domain, &cq_attr, &cq_, nullptr)) return error;
  objects_.push_back(&cq_->fid);
  if (int error = fi_endpoint(domain, &info, &ep_, nullptr)) return error;
  objects_.push_back(&ep_->fid);
  if (int error = fi_ep_bind(ep_, &av_->fid, 0)) return error;
  if (int error = fi_ep_bind(ep_, &cq_->fid, FI_SEND | FI_RECV)) return error;
  if (int error = fi_enable(ep_)) return error;
  size_t size = FI_NAME_MAX;
  address_.resize(size);
  const int error = fi_getname(&ep_->fid, address_.data(), &size);
  address_.resize(size);
  return error;
}

Channel::~Channel() {
  for (; !objects_.empty(); objects_.pop_back()) fi_close(objects_.back());
}

absl::Status Channel::Connect(const std::string& peer) {
  return fi_av_insert(av_, peer.data(), 1, &peer_, 0, nullptr) == 1
             ? absl::OkStatus()
             : absl::InvalidArgumentError("not an address of this provider");
}

bool Channel::TrySend(const Packet& packet) {
  return fi_inject(ep_, &packet, sizeof packet, peer_) == 0;
}

std::optional<Packet> Channel::Poll() {
  // A receive that is refused now is posted by a later call.
  for (Slot& slot : slots_) {
    if (slot.posted) continue;
    slot.posted = fi_recv(ep_, &slot.packet, sizeof slot.packet, nullptr,
                          FI_ADDR_UNSPEC, &slot.context) == 0;
  }
  fi_cq_entry entry = {};
  const ssize_t read = fi_cq_read(cq_, &entry, 1);
  if (read == -FI_EAVAIL) {
    // A failed inject is a lost packet, and has no context.
    fi_cq_err_entry error = {};
    if (fi_cq_readerr(cq_, &error, 0) == 1 && (error.flags & FI_RECV) != 0) {
      static_cast<Slot*>(error.op_context)->posted = false;
    }
  }
  if (read != 1) return std::nullopt;
  Slot& slot = *static_cast<Slot*>(entry.op_context);
  slot.posted = false;
  slot.packet.text.back() = '\0';
  return slot.packet;
}

}  // namespace rpc
