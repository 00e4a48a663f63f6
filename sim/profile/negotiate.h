// fi_getinfo(3): turns a profile and an application's hints into an offer.
#ifndef SIM_PROFILE_NEGOTIATE_H_
#define SIM_PROFILE_NEGOTIATE_H_

#include <rdma/fabric.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "fisim/profile.h"
#include "sim/profile/address.h"

namespace fisim::profile {

// The arguments of fi_getinfo.
struct Request {
  uint32_t version = 0;
  const char* node = nullptr;
  const char* service = nullptr;
  uint64_t flags = 0;
  const fi_info* hints = nullptr;
};

// The simulated host that asks.
struct Asker {
  uint32_t host = 0;
  // The address of a simulated host or rank of this name, if there is one.
  std::function<std::optional<uint32_t>(absl::string_view)> find_host;
};

// A hint that the profile cannot meet.
struct Mismatch {
  std::string field;  // "hints->caps".
  std::string requested;
  std::string offered;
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

// A node and a service, either of which may be null, as fi_getinfo and
// fi_av_insertsvc read them. A null node gives kAnyIp.
std::optional<Address> Resolve(const Asker& asker, const char* node,
                               const char* service);

}  // namespace fisim::profile

#endif  // SIM_PROFILE_NEGOTIATE_H_
