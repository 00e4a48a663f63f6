#include "sim/fabric/engine/hosts.h"

#include <xxhash.h>

#include "sim/fabric/profile/resolve.h"

namespace fisim::engine {
namespace {

// Named hosts take the upper half of the numbers, the same in every process.
constexpr uint32_t kHalf = uint32_t{1} << (Hosts::kNumberBits - 1);

}  // namespace

void Hosts::Place(Rank& rank, absl::string_view host, uint32_t order,
                  bool on_this_machine) {
  rank.host = host.empty() ? 1 + order % (kHalf - 1)
                           : kHalf + XXH32(host.data(), host.size(), 0) % kHalf;
  const uint32_t ip = profile::InterfaceIp(rank.host, 0);
  rank.home_ip = on_this_machine ? profile::kLoopbackIp : ip;
  by_name_.try_emplace(rank.name, ip);
  if (!host.empty()) by_name_[host] = ip;
}

std::optional<uint32_t> Hosts::Find(absl::string_view name) const {
  auto found = by_name_.find(name);
  return found == by_name_.end() ? std::nullopt : std::optional(found->second);
}

bool Hosts::IsOwn(uint32_t ip) {
  if (ip == profile::kAnyIp || profile::IsLoopback(ip)) return true;
  auto [known, added] = is_machine_ip_.try_emplace(ip);
  if (added) known->second = profile::IsMachineIp(ip);
  return known->second;
}

}  // namespace fisim::engine
