#include "sim/fabric/profile/probe/side.h"

#include <rdma/fi_cm.h>

#include <cstring>

#include "absl/strings/str_cat.h"
#include "sim/fabric/profile/names.h"

namespace fisim::probe {
namespace {

void Must(absl::string_view call, ssize_t code) {
  if (code < 0) {
    throw Abandoned{absl::StrCat(call, " returns ", ReturnText(code))};
  }
}

bool Drain(fid_cq* cq, std::deque<Entry>& entries) {
  const size_t before = entries.size();
  for (;;) {
    Entry entry{};
    const ssize_t read = fi_cq_readfrom(
        cq, static_cast<fi_cq_tagged_entry*>(&entry), 1, &entry.source);
    if (read != 1) {
      fi_cq_err_entry error{};
      if (read != -FI_EAVAIL || fi_cq_readerr(cq, &error, 0) != 1) break;
      entry.op_context = error.op_context;
      entry.flags = error.flags;
      entry.len = error.len;
      entry.error = std::abs(error.err);  // Some providers negate it.
      entry.excess = error.olen;
    }
    entries.push_back(entry);
    if (entry.error == FI_EOVERRUN) break;  // It may repeat for ever.
  }
  return entries.size() > before;
}

}  // namespace

InfoPtr GetInfo(const Target& target, const Setup& setup) {
  const InfoPtr hints(fi_allocinfo());
  hints->caps = setup.caps;
  hints->mode = FI_CONTEXT | FI_CONTEXT2;
  hints->ep_attr->type = FI_EP_RDM;
  hints->fabric_attr->prov_name = strdup(target.provider.c_str());
  if (!target.domain.empty()) {
    hints->domain_attr->name = strdup(target.domain.c_str());
  }
  hints->domain_attr->mr_mode = setup.mr_mode;
  if (setup.hints) setup.hints(*hints);
  // Providers take other paths with each bit, so they get the fewest that do.
  for (const int more : {FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT,
                         FI_MR_VIRT_ADDR, FI_MR_LOCAL}) {
    hints->domain_attr->mr_mode |= more;
    fi_info* found = nullptr;
    fi_getinfo(kApiVersion, nullptr, nullptr, 0, hints.get(), &found);
    const InfoPtr list(found);
    for (const fi_info* info = found; info != nullptr; info = info->next) {
      if (target.provider == info->fabric_attr->prov_name) {
        return InfoPtr(fi_dupinfo(info));
      }
    }
  }
  return nullptr;
}

Side::Objects::~Objects() {
  for (auto object = rbegin(); object != rend(); ++object) fi_close(*object);
}

Side::Side(const Target& target, const Setup& setup)
    : memory_(2 * kBufferSize + Window::kSize), info_(GetInfo(target, setup)) {
  if (info_ == nullptr) throw Abandoned{std::string(kNotOffered)};
  fid_fabric* fabric = nullptr;
  Must("fi_fabric", fi_fabric(info_->fabric_attr, &fabric, nullptr));
  objects_.push_back(&fabric->fid);
  Must("fi_domain", fi_domain(fabric, info_.get(), &domain_, nullptr));
  objects_.push_back(&domain_->fid);
  fi_av_attr av_attr = {.type = setup.av_type, .count = 16};
  Must("fi_av_open", fi_av_open(domain_, &av_attr, &av_, nullptr));
  objects_.push_back(&av_->fid);
  for (fid_cq** cq : {&tx_cq_, &rx_cq_}) {
    fi_cq_attr cq_attr = {.size = setup.cq_size, .format = FI_CQ_FORMAT_TAGGED};
    Must("fi_cq_open", fi_cq_open(domain_, &cq_attr, cq, nullptr));
    objects_.push_back(&(*cq)->fid);
  }
  Must("fi_endpoint", fi_endpoint(domain_, info_.get(), &ep_, nullptr));
  objects_.push_back(&ep_->fid);
  const uint64_t selective =
      setup.selective_completion ? FI_SELECTIVE_COMPLETION : 0;
  Must("fi_ep_bind", fi_ep_bind(ep_, &av_->fid, 0));
  Must("fi_ep_bind", fi_ep_bind(ep_, &tx_cq_->fid, FI_TRANSMIT | selective));
  Must("fi_ep_bind", fi_ep_bind(ep_, &rx_cq_->fid, FI_RECV));
  Must("fi_enable", fi_enable(ep_));
  if (info_->domain_attr->mr_mode & FI_MR_LOCAL) {
    desc_ = fi_mr_desc(Register(out(), 2 * kBufferSize,
                                FI_SEND | FI_RECV | FI_READ | FI_WRITE));
  }
}

fid_mr* Side::Register(void* memory, size_t size, uint64_t access) {
  fid_mr* mr = nullptr;
  Must("fi_mr_reg", fi_mr_reg(domain_, memory, size, access, 0, objects_.size(),
                              0, &mr, nullptr));
  if (info_->domain_attr->mr_mode & FI_MR_ENDPOINT) {
    objects_.push_back(&mr->fid);
    Must("fi_mr_bind", fi_mr_bind(mr, &ep_->fid, 0));
    Must("fi_mr_enable", fi_mr_enable(mr));
  } else {
    objects_.insert(objects_.end() - 1, &mr->fid);  // Outlives the endpoint.
  }
  return mr;
}

Window Side::Expose(uint64_t access) {
  char* memory = in() + kBufferSize;
  const bool by_address = info_->domain_attr->mr_mode & FI_MR_VIRT_ADDR;
  return {memory, by_address ? reinterpret_cast<uintptr_t>(memory) : 0,
          fi_mr_key(Register(memory, Window::kSize, access))};
}

void Side::CloseEndpoint() {
  for (bool closed = false; !closed; objects_.pop_back()) {
    closed = objects_.back() == &ep_->fid;
    fi_close(objects_.back());
  }
}

std::string Side::Address() const {
  std::string address(256, '\0');
  size_t size = address.size();
  Must("fi_getname", fi_getname(&ep_->fid, address.data(), &size));
  return address;
}

fi_addr_t Side::Insert(const std::string& address) {
  fi_addr_t inserted = FI_ADDR_NOTAVAIL;
  if (fi_av_insert(av_, address.data(), 1, &inserted, 0, nullptr) != 1) {
    throw Abandoned{"fi_av_insert fails"};
  }
  return inserted;
}

bool Side::Poll() {
  const bool any = Drain(tx_cq_, transmitted);
  return Drain(rx_cq_, received) || any;
}

void Side::Nudge() {
  fi_cq_tagged_entry none;
  fi_cq_read(tx_cq_, &none, 0);
  fi_cq_read(rx_cq_, &none, 0);
}

}  // namespace fisim::probe
