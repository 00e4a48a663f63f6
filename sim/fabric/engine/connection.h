// Making and ending connections, and losing peers. The functions that return an
// int return what the fi_cm(3) call does.
#ifndef SIM_FABRIC_ENGINE_CONNECTION_H_
#define SIM_FABRIC_ENGINE_CONNECTION_H_

#include <cstddef>
#include <span>
#include <string>

#include "sim/fabric/engine/port.h"
#include "sim/fabric/profile/address.h"

namespace fisim::engine {

using Bytes = std::span<const std::byte>;

struct ConnectionRequest {
  wire::Location location;
  profile::Address address;
};

// Hears of the events of an FI_EP_MSG port.
class ConnectionListener {
 public:
  virtual void OnRequest(const ConnectionRequest& request, Bytes data) = 0;
  virtual void OnConnected(Bytes data) = 0;
  virtual void OnRefused(Bytes data) = 0;
  virtual void OnShutdown() = 0;

 protected:
  ~ConnectionListener() = default;
};

int Connect(Port& port, profile::Address address, Bytes data);
void Accept(Port& port, const ConnectionRequest& request, Bytes data);
void Reject(Port& port, const ConnectionRequest& request, Bytes data);
int Shutdown(Port& port);

// Breaks off with `peer` after an error. A connectionless port goes on, and
// makes contact anew. These two need a turn on the port.
void Disconnect(Port& port, Peer& peer);
void OnConnectionPacket(Port& port, Peer& peer, const wire::Header& header,
                        const wire::Payload& payload);

// The listener that the program probably meant, in words; or nothing.
std::string LikelySlip(Port& port, const Peer& peer);
// `address` is the one that the program gave.
void ReportNoListener(Port& port, Peer& peer, profile::Address address,
                      api::Call call, api::Ticket ticket);

}  // namespace fisim::engine

#endif  // SIM_FABRIC_ENGINE_CONNECTION_H_
