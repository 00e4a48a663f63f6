#ifndef SIM_FABRIC_PROVIDER_FABRIC_H_
#define SIM_FABRIC_PROVIDER_FABRIC_H_

#include "sim/api/fabric.h"
#include "sim/fabric/provider/backend.h"

namespace fisim::provider {

class Fabric final : public api::Fabric {
 public:
  Fabric(Backend& backend, uint32_t api_version)
      : api::Fabric(backend, api_version) {}

  api::Opened<api::Domain> OpenDomain(fi_info& info, uint64_t flags) override;
  api::Opened<api::Endpoint> OpenPassiveEndpoint(fi_info& info) override;
  api::Opened<api::Eq> OpenEq(fi_eq_attr& attr) override;
  api::Opened<api::WaitSet> OpenWaitSet(fi_wait_attr& attr) override;
  int Trywait(std::span<api::Object* const> objects) override;
};

}  // namespace fisim::provider

#endif  // SIM_FABRIC_PROVIDER_FABRIC_H_
