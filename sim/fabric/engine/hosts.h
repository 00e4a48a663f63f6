// Which host an address leads to.
#ifndef SIM_FABRIC_ENGINE_HOSTS_H_
#define SIM_FABRIC_ENGINE_HOSTS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "sim/fabric/engine/poller.h"
#include "sim/fabric/profile/address.h"
#include "sim/fabric/wire/location.h"

namespace fisim::engine {

class Hosts {
 public:
  // A host has this many more, in the bits above its number, to take the ports
  // that do not fit on it.
  static constexpr int kNumberBits = 20;

  // Puts `rank` on the host of that name, or else on the host of its own that
  // `order` numbers. With `on_this_machine`, its loopback is this machine's.
  void Place(Rank& rank, absl::string_view host, uint32_t order,
             bool on_this_machine);

  // The address of a host, or of a rank's host.
  std::optional<uint32_t> Find(absl::string_view name) const;

  // Where `rank` gets to by `address`.
  wire::Location Locate(const Rank& rank, profile::Address address) {
    uint32_t ip = address.ip;
    if (profile::IsSimulated(ip)) [[likely]] {
      ip = profile::InterfaceIp(profile::HostOf(ip), 0);
    } else if (IsOwn(ip)) {
      ip = rank.home_ip;
    }
    return wire::MakeLocation(ip, address.port);
  }

  // Whether `ip` is the wildcard, loopback, or one of this machine's.
  [[gnu::noinline]] bool IsOwn(uint32_t ip);

 private:
  absl::flat_hash_map<std::string, uint32_t> by_name_;
  absl::flat_hash_map<uint32_t, bool> is_machine_ip_;
};

}  // namespace fisim::engine

#endif  // SIM_FABRIC_ENGINE_HOSTS_H_
