#ifndef SIM_FABRIC_WIRE_LOCATION_H_
#define SIM_FABRIC_WIRE_LOCATION_H_

#include <cstdint>

namespace fisim::wire {

// Where an endpoint listens: a host and a port. Every address of a host, its
// loopback included, leads to the same location. It fits in 48 bits.
enum class Location : uint64_t { kNowhere = 0 };

constexpr Location MakeLocation(uint32_t host_ip, uint16_t port) {
  return static_cast<Location>(uint64_t{host_ip} << 16 | port);
}
constexpr uint32_t HostIp(Location location) {
  return static_cast<uint32_t>(static_cast<uint64_t>(location) >> 16);
}
constexpr uint16_t Port(Location location) {
  return static_cast<uint16_t>(location);
}

}  // namespace fisim::wire

#endif  // SIM_FABRIC_WIRE_LOCATION_H_
