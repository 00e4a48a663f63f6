// A server's well-known port.
#ifndef TESTS_CASES_PORT_H_
#define TESTS_CASES_PORT_H_

#include <arpa/inet.h>
#include <netinet/in.h>

#include <cstdint>
#include <utility>

#include "tests/cases/program.h"

namespace fisim::cases {

// `any_port.hints` must be set. A real port may be taken, so a real provider
// picks its own.
inline Endpoint& OpenOnPort(Rank& self, const EndpointOptions& any_port,
                            uint16_t port) {
  if (!self.fabric().simulated()) return self.Open(any_port);
  const InfoPtr info = self.GetInfo(*self.Hints(any_port), any_port.version);
  self.fabric().Require(info->addr_format == FI_SOCKADDR_IN,
                        "the provider has no ports");
  EndpointOptions options = any_port;
  options.hints = [&](fi_info& hints) {
    any_port.hints(hints);
    hints.addr_format = FI_SOCKADDR_IN;
    hints.src_addr = std::exchange(info->src_addr, nullptr);
    hints.src_addrlen = info->src_addrlen;
    static_cast<sockaddr_in*>(hints.src_addr)->sin_port = htons(port);
  };
  return self.Open(options);
}

}  // namespace fisim::cases

#endif  // TESTS_CASES_PORT_H_
