// A plain libfabric program that sends itself a message. It knows nothing of
// fisim: `make check` runs it on the simulator.
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <stdio.h>
#include <stdlib.h>

// Repeats a call, making progress, for as long as it says to try again.
#define MUST(call)                                                 \
  do {                                                             \
    ssize_t code;                                                  \
    while ((code = (call)) == -FI_EAGAIN) fi_cq_read(cq, NULL, 0); \
    if (code < 0) {                                                \
      fprintf(stderr, "%s: %s\n", #call, fi_strerror((int)-code)); \
      exit(1);                                                     \
    }                                                              \
  } while (0)

int main(void) {
  struct fi_info* hints = fi_allocinfo();
  hints->caps = FI_MSG;
  hints->ep_attr->type = FI_EP_RDM;

  struct fi_info* info;
  struct fid_fabric* fabric;
  struct fid_domain* domain;
  struct fid_av* av;
  struct fid_cq* cq = NULL;
  struct fid_ep* ep;
  struct fi_av_attr av_attr = {.type = FI_AV_TABLE};
  struct fi_cq_attr cq_attr = {.format = FI_CQ_FORMAT_CONTEXT};
  MUST(fi_getinfo(FI_VERSION(1, 12), NULL, NULL, 0, hints, &info));
  MUST(fi_fabric(info->fabric_attr, &fabric, NULL));
  MUST(fi_domain(fabric, info, &domain, NULL));
  MUST(fi_av_open(domain, &av_attr, &av, NULL));
  MUST(fi_cq_open(domain, &cq_attr, &cq, NULL));
  MUST(fi_endpoint(domain, info, &ep, NULL));
  MUST(fi_ep_bind(ep, &av->fid, 0));
  MUST(fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV));
  MUST(fi_enable(ep));

  char name[256];
  size_t name_size = sizeof name;
  fi_addr_t self;
  MUST(fi_getname(&ep->fid, name, &name_size));
  MUST(fi_av_insert(av, name, 1, &self, 0, NULL));

  const char sent[] = "hello";
  char received[sizeof sent] = "";
  struct fi_cq_entry entry;
  MUST(fi_recv(ep, received, sizeof received, NULL, FI_ADDR_UNSPEC, NULL));
  MUST(fi_send(ep, sent, sizeof sent, NULL, self, NULL));
  MUST(fi_cq_read(cq, &entry, 1));
  MUST(fi_cq_read(cq, &entry, 1));
  printf("%s over %s\n", received, info->fabric_attr->prov_name);

  fi_close(&ep->fid);
  fi_close(&cq->fid);
  fi_close(&av->fid);
  fi_close(&domain->fid);
  fi_close(&fabric->fid);
  fi_freeinfo(info);
  fi_freeinfo(hints);
  return 0;
}
