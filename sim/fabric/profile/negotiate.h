// fi_getinfo(3): turns a profile and an application's hints into an offer.
#ifndef SIM_FABRIC_PROFILE_NEGOTIATE_H_
#define SIM_FABRIC_PROFILE_NEGOTIATE_H_

#include <rdma/fabric.h>

#include <cstdint>
#include <vector>

#include "fisim/profile.h"
#include "sim/fabric/profile/address.h"
#include "sim/fabric/profile/refusals.h"
#include "sim/fabric/profile/resolve.h"

namespace fisim::profile {

// The arguments of fi_getinfo.
struct Request {
  uint32_t version = 0;
  const char* node = nullptr;
  const char* service = nullptr;
  uint64_t flags = 0;
  const fi_info* hints = nullptr;
};

struct Offer {
  // For the caller to free with fi_freeinfo; null if nothing fits.
  fi_info* infos = nullptr;
  // With no result: why the entry that came nearest was refused.
  std::vector<Mismatch> mismatches;
};

// Each result has a `src_addr`. Its port is 0 unless the request named one, and
// its ip is kAnyIp if FI_SOURCE named a service and no node.
Offer Negotiate(const Profile& profile, const Asker& asker,
                const Request& request);

}  // namespace fisim::profile

#endif  // SIM_FABRIC_PROFILE_NEGOTIATE_H_
