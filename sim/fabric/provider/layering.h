#ifndef SIM_FABRIC_PROVIDER_LAYERING_H_
#define SIM_FABRIC_PROVIDER_LAYERING_H_

#include <rdma/providers/fi_prov.h>

#include "sim/fabric/profile/negotiate.h"

namespace fisim::provider {

// libfabric lists its utility providers, layered over ours, ahead of our own
// FI_EP_RDM. This has it layer them only when they are asked for by name, in
// the hints or in FI_PROVIDER. Call it before libfabric registers `provider`.
void PreferOwnEndpoints(fi_provider& provider);

// Whether this is the query with which a utility provider opens its fabric over
// ours.
bool OpensUtilityFabric(const profile::Request& request);

// rxm reuses a message's first segment once its last has completed, without
// asking for completions in order. This gives it those all the same.
void OrderCompletionsForUtility(const profile::Request& request,
                                fi_info* infos);

}  // namespace fisim::provider

#endif  // SIM_FABRIC_PROVIDER_LAYERING_H_
