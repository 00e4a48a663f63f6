#include "tests/bench/net.h"

#include <rdma/fi_cm.h>

#include <cstring>
#include <stdexcept>

namespace fisim::bench {

void Fail(const char* what, ssize_t code) {
  if (code == 0) throw std::runtime_error(what);
  throw std::runtime_error(std::string(what) + ": " +
                           fi_strerror(static_cast<int>(-code)));
}

void Patience::CheckTheClock() {
  const auto now = std::chrono::steady_clock::now();
  if (deadline_ == decltype(deadline_)()) {
    deadline_ = now + std::chrono::seconds(5);
  }
  Expect(now < deadline_, "nothing completed for 5 seconds");
}

Offer::Offer(const std::string& provider, const Needs& needs) : needs_(needs) {
  const decltype(info_) hints(fi_allocinfo(), fi_freeinfo);
  hints->caps = needs.caps;
  hints->mode = needs.mode;
  hints->ep_attr->type = needs.type;
  hints->tx_attr->size = needs.queue_size;
  hints->rx_attr->size = needs.queue_size;
  hints->domain_attr->threading = needs.threading;
  hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
  hints->domain_attr->mr_mode =
      FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | needs.mr_mode;
  hints->fabric_attr->prov_name = strdup(provider.c_str());
  const bool over_sockets = provider == "tcp";
  fi_info* found = nullptr;
  const int code =
      fi_getinfo(FI_VERSION(1, 17), over_sockets ? "127.0.0.1" : nullptr,
                 nullptr, over_sockets ? FI_SOURCE : 0, hints.get(), &found);
  if (code == -FI_ENODATA) Fail("not offered", 0);
  Check(code, "fi_getinfo");
  info_.reset(found);
}

Net::Objects::~Objects() {
  for (; !objects_.empty(); objects_.pop_back()) fi_close(objects_.back());
}

Net::Net(const Offer& offer, size_t ports) : offer_(offer) {
  Check(fi_fabric(offer.info()->fabric_attr, &fabric_, nullptr), "fi_fabric");
  objects_.Add(&fabric_->fid);
  Check(fi_domain(fabric_, offer.info(), &domain_, nullptr), "fi_domain");
  objects_.Add(&domain_->fid);
  if (offer.needs().type == FI_EP_MSG) {
    OpenConnected();
  } else {
    OpenUnconnected(ports);
  }
}

fid_mr* Net::Register(void* memory, size_t bytes, uint64_t access) {
  fid_mr* region = nullptr;
  Check(fi_mr_reg(domain_, memory, bytes, access, 0, next_key_++, 0, &region,
                  nullptr),
        "fi_mr_reg");
  objects_.Add(&region->fid);
  return region;
}

Window Net::Expose(void* memory, size_t bytes) {
  fid_mr* region = Register(memory, bytes, FI_REMOTE_READ | FI_REMOTE_WRITE);
  const bool virtual_addresses =
      (offer_.info()->domain_attr->mr_mode & FI_MR_VIRT_ADDR) != 0;
  return {virtual_addresses ? reinterpret_cast<uint64_t>(memory) : 0,
          fi_mr_key(region)};
}

Port Net::OpenPort(fi_info* info, fid* av_or_eq) {
  const Needs& needs = offer_.needs();
  Port port;
  fi_cq_attr cq_attr = {.size = needs.queue_size,
                        .format = FI_CQ_FORMAT_TAGGED,
                        .wait_obj = needs.wait};
  Check(fi_cq_open(domain_, &cq_attr, &port.cq, nullptr), "fi_cq_open");
  objects_.Add(&port.cq->fid);
  if (needs.counter) {
    fi_cntr_attr attr = {};
    Check(fi_cntr_open(domain_, &attr, &port.counter, nullptr), "fi_cntr_open");
    objects_.Add(&port.counter->fid);
  }
  Check(fi_endpoint(domain_, info, &port.ep, nullptr), "fi_endpoint");
  objects_.Add(&port.ep->fid);
  Check(fi_ep_bind(port.ep, av_or_eq, 0), "fi_ep_bind");
  Check(fi_ep_bind(port.ep, &port.cq->fid,
                   FI_TRANSMIT | FI_RECV |
                       (needs.counter ? FI_SELECTIVE_COMPLETION : 0)),
        "fi_ep_bind");
  if (needs.counter) {
    Check(fi_ep_bind(port.ep, &port.counter->fid, FI_WRITE), "fi_ep_bind");
  }
  // sm2 crashes on an option that is set before the endpoint is enabled.
  const bool enable_first =
      std::strcmp(offer_.info()->fabric_attr->prov_name, "sm2") == 0;
  if (enable_first) Check(fi_enable(port.ep), "fi_enable");
  if (needs.min_multi_recv != 0) {
    Check(fi_setopt(&port.ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV,
                    &needs.min_multi_recv, sizeof needs.min_multi_recv),
          "fi_setopt");
  }
  if (!enable_first) Check(fi_enable(port.ep), "fi_enable");
  return port;
}

void Net::OpenUnconnected(size_t ports) {
  fi_av_attr attr = {.type = FI_AV_TABLE, .count = ports};
  Check(fi_av_open(domain_, &attr, &av_, nullptr), "fi_av_open");
  objects_.Add(&av_->fid);
  while (ports_.size() < ports) {
    ports_.push_back(OpenPort(offer_.info(), &av_->fid));
  }
  for (Port& port : ports_) {
    char name[256];
    size_t bytes = sizeof name;
    Check(fi_getname(&port.ep->fid, name, &bytes), "fi_getname");
    Expect(fi_av_insert(av_, name, 1, &port.address, 0, nullptr) == 1,
           "fi_av_insert inserted nothing");
  }
}

void Net::OpenConnected() {
  fi_eq_attr attr = {.wait_obj = FI_WAIT_UNSPEC};
  fid_eq* eq = nullptr;
  Check(fi_eq_open(fabric_, &attr, &eq, nullptr), "fi_eq_open");
  objects_.Add(&eq->fid);
  const auto await = [&](uint32_t expected) {
    fi_eq_cm_entry entry = {};
    uint32_t event = 0;
    Check(fi_eq_sread(eq, &event, &entry, sizeof entry, 5000, 0),
          "fi_eq_sread");
    Expect(event == expected, "an unexpected connection event");
    return entry.info;
  };

  fid_pep* listener = nullptr;
  Check(fi_passive_ep(fabric_, offer_.info(), &listener, nullptr),
        "fi_passive_ep");
  objects_.Add(&listener->fid);
  Check(fi_pep_bind(listener, &eq->fid, 0), "fi_pep_bind");
  Check(fi_listen(listener), "fi_listen");
  char name[256];
  size_t bytes = sizeof name;
  Check(fi_getname(&listener->fid, name, &bytes), "fi_getname");

  ports_.push_back(OpenPort(offer_.info(), &eq->fid));
  Check(fi_connect(ports_[0].ep, name, nullptr, 0), "fi_connect");
  const std::unique_ptr<fi_info, decltype(&fi_freeinfo)> request(
      await(FI_CONNREQ), fi_freeinfo);
  ports_.push_back(OpenPort(request.get(), &eq->fid));
  Check(fi_accept(ports_[1].ep, nullptr, 0), "fi_accept");
  await(FI_CONNECTED);
  await(FI_CONNECTED);
}

}  // namespace fisim::bench
