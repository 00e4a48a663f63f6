// The relay's fabrics and domains, which open all else.
#ifndef SIM_WATCH_HOOK_DOMAIN_H_
#define SIM_WATCH_HOOK_DOMAIN_H_

#include <cstdint>
#include <span>

#include "sim/api/domain.h"
#include "sim/api/endpoint.h"
#include "sim/api/fabric.h"
#include "sim/watch/hook/deferred_work.h"
#include "sim/watch/hook/proxy.h"

namespace fisim::hook {

class Fabric final : public Proxy<api::Fabric, fid_fabric> {
 public:
  Fabric(Relay& relay, fid_fabric* real)
      : Proxy(real, relay, real->api_version) {}

  api::Opened<api::Domain> OpenDomain(fi_info& info, uint64_t flags) override;
  api::Opened<api::Endpoint> OpenPassiveEndpoint(fi_info& info) override;
  api::Opened<api::Eq> OpenEq(fi_eq_attr& attr) override;
  api::Opened<api::WaitSet> OpenWaitSet(fi_wait_attr& attr) override;
  int Trywait(std::span<Object* const> objects) override;
  int CallWithForeign(api::Call call, std::span<::fid* const> fids,
                      uint64_t flags) override;
};

class Domain final : public Proxy<api::Domain, fid_domain> {
 public:
  Domain(fid_domain* real, Fabric& fabric, const fi_info& info);

  const DeferredWork& deferred_work() const { return deferred_work_; }

  int Control(int command, void* argument) override;
  api::Opened<api::Av> OpenAv(fi_av_attr& attr) override;
  api::Opened<api::Cq> OpenCq(fi_cq_attr& attr) override;
  api::Opened<api::Counter> OpenCounter(fi_cntr_attr& attr) override;
  api::Opened<api::PollSet> OpenPollSet(fi_poll_attr& attr) override;
  api::Opened<api::Endpoint> OpenEndpoint(fi_info& info,
                                          uint64_t flags) override;
  api::Opened<api::Endpoint> OpenScalableEndpoint(fi_info& info) override;
  api::Opened<api::Endpoint> OpenSharedTx(fi_tx_attr* attr) override;
  api::Opened<api::Endpoint> OpenSharedRx(fi_rx_attr* attr) override;
  api::Opened<api::Region> Register(
      const api::Registration& registration) override;
  int QueryAtomic(fi_datatype datatype, fi_op op, fi_atomic_attr& attr,
                  uint64_t flags) override;
  int QueryCollective(fi_collective_op collective, fi_collective_attr* attr,
                      uint64_t flags) override;

 private:
  api::EndpointAttributes defaults_;  // For shared contexts.
  DeferredWork deferred_work_;
};

}  // namespace fisim::hook

#endif  // SIM_WATCH_HOOK_DOMAIN_H_
