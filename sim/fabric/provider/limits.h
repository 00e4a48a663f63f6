// An application may open an object with attributes that fi_getinfo never gave.
// It gets the profile's for those that it left 0, and no more than the
// profile's for the rest.
#ifndef SIM_FABRIC_PROVIDER_LIMITS_H_
#define SIM_FABRIC_PROVIDER_LIMITS_H_

#include "fisim/profile.h"
#include "sim/api/domain.h"
#include "sim/api/endpoint.h"

namespace fisim::provider {

api::DomainAttributes WithinLimits(api::DomainAttributes attributes,
                                   const Profile& profile);
api::EndpointAttributes WithinLimits(api::EndpointAttributes attributes,
                                     const Profile& profile);

}  // namespace fisim::provider

#endif  // SIM_FABRIC_PROVIDER_LIMITS_H_
