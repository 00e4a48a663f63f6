// One endpoint that only sends and one that only receives, in plain libfabric.
//
// A process with two endpoints has two addresses, and its peers need both: they
// send to the receiving one, and messages come from the sending one. A directed
// receive that names the receiving address never completes. Here the process is
// its own peer.

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

namespace {

constexpr uint64_t kMessages = 4;

void Check(ssize_t result, const char* call) {
  if (result >= 0) return;
  std::fprintf(stderr, "%s: %s\n", call,
               fi_strerror(static_cast<int>(-result)));
  std::exit(1);
}

fi_info* GetInfo() {
  fi_info* hints = fi_allocinfo();
  hints->caps = FI_TAGGED | FI_DIRECTED_RECV;
  hints->mode = FI_CONTEXT | FI_CONTEXT2;
  hints->ep_attr->type = FI_EP_RDM;
  hints->rx_attr->size = kMessages;
  hints->domain_attr->mr_mode =
      FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
  fi_info* info = nullptr;
  Check(fi_getinfo(FI_VERSION(1, 12), nullptr, nullptr, 0, hints, &info),
        "fi_getinfo");
  fi_freeinfo(hints);
  return info;
}

struct Endpoint {
  fid_ep* ep = nullptr;
  fid_cq* cq = nullptr;
  fi_addr_t address = FI_ADDR_NOTAVAIL;
  uint64_t completions = 0;
};

// Each endpoint has a CQ for both directions, since providers exchange packets
// of their own in the direction that the program does not use.
Endpoint Open(fi_info* info, fid_domain* domain, fid_av* av) {
  Endpoint result;
  fi_cq_attr attr = {.size = info->tx_attr->size + info->rx_attr->size,
                     .format = FI_CQ_FORMAT_CONTEXT};
  Check(fi_cq_open(domain, &attr, &result.cq, nullptr), "fi_cq_open");
  Check(fi_endpoint(domain, info, &result.ep, nullptr), "fi_endpoint");
  Check(fi_ep_bind(result.ep, &av->fid, 0), "fi_ep_bind");
  Check(fi_ep_bind(result.ep, &result.cq->fid, FI_SEND | FI_RECV),
        "fi_ep_bind");
  Check(fi_enable(result.ep), "fi_enable");
  std::array<char, FI_NAME_MAX> name = {};
  size_t size = name.size();
  Check(fi_getname(&result.ep->fid, name.data(), &size), "fi_getname");
  Check(fi_av_insert(av, name.data(), 1, &result.address, 0, nullptr) - 1,
        "fi_av_insert");
  return result;
}

void Poll(Endpoint& endpoint) {
  fi_cq_entry entry = {};
  const ssize_t read = fi_cq_read(endpoint.cq, &entry, 1);
  if (read == -FI_EAGAIN) return;
  fi_cq_err_entry error = {};
  if (read == -FI_EAVAIL) fi_cq_readerr(endpoint.cq, &error, 0);
  Check(error.err != 0 ? -error.err : read, "a completion");
  ++endpoint.completions;
}

bool Exchange(Endpoint& tx, Endpoint& rx) {
  // Under manual progress, neither endpoint moves unless its own CQ is read.
  const auto poll = [&] {
    Poll(tx);
    Poll(rx);
  };
  const auto post = [&](auto call) {
    ssize_t result = call();
    for (; result == -FI_EAGAIN; result = call()) poll();
    Check(result, "a post");
  };
  const std::array<uint64_t, kMessages> sent = {2, 3, 5, 7};
  std::array<uint64_t, kMessages> received = {};
  std::array<fi_context2, 2 * kMessages> contexts = {};
  for (uint64_t tag = 0; tag < kMessages; ++tag) {
    post([&] {
      return fi_trecv(rx.ep, &received[tag], sizeof(uint64_t), nullptr,
                      /*src_addr=*/tx.address, tag, 0, &contexts[2 * tag]);
    });
    post([&] {
      return fi_tsend(tx.ep, &sent[tag], sizeof(uint64_t), nullptr,
                      /*dest_addr=*/rx.address, tag, &contexts[2 * tag + 1]);
    });
  }
  while (tx.completions < kMessages || rx.completions < kMessages) poll();
  return received == sent;
}

}  // namespace

int main() {
  fi_info* info = GetInfo();
  fid_fabric* fabric = nullptr;
  fid_domain* domain = nullptr;
  fid_av* av = nullptr;
  fi_av_attr av_attr = {.type = FI_AV_TABLE};
  Check(fi_fabric(info->fabric_attr, &fabric, nullptr), "fi_fabric");
  Check(fi_domain(fabric, info, &domain, nullptr), "fi_domain");
  Check(fi_av_open(domain, &av_attr, &av, nullptr), "fi_av_open");
  Endpoint tx = Open(info, domain, av);
  Endpoint rx = Open(info, domain, av);

  const bool intact = Exchange(tx, rx);
  std::printf("%s: the messages came %s\n", info->fabric_attr->prov_name,
              intact ? "intact" : "damaged");

  for (fid* object : {&tx.ep->fid, &rx.ep->fid, &tx.cq->fid, &rx.cq->fid,
                      &av->fid, &domain->fid, &fabric->fid}) {
    Check(fi_close(object), "fi_close");
  }
  fi_freeinfo(info);
  return intact ? 0 : 1;
}
