// A peer in a process of its own, for what one process cannot show: a death,
// and the protocols that providers use only between processes.
#ifndef SIM_FABRIC_PROFILE_PROBE_REMOTE_H_
#define SIM_FABRIC_PROFILE_PROBE_REMOTE_H_

#include <cstddef>

#include "sim/fabric/profile/probe/isolate.h"
#include "sim/fabric/profile/probe/pair.h"

namespace fisim::probe {

// The peer polls without a break until it is told to leave.
class RemotePair {
 public:
  explicit RemotePair(const Target& target);
  ~RemotePair() { Dismiss(); }

  // A tagged send to the peer, and its fate here.
  Fate Send(size_t size = 8);
  // The same, but it is cancelled if it does not end by itself.
  Fate SendAndCancel(size_t size);
  // The next entry of the transmit CQ.
  Fate Transmitted() { return waiter_.Next(side_.transmitted); }
  // Has the peer post a receive, and abandons the probe unless it completes.
  void Deliver(size_t size = 8);
  // Sends a message that the peer is waiting for.
  void Connect();

  // The peer closes everything and exits.
  void Dismiss();
  // Kills the peer, and gives the provider time and polls to notice.
  void Kill();

 private:
  void AwaitReceipt();

  const Target& target_;
  Child peer_;  // Forked before this process has opened anything.
  Side side_;
  Waiter waiter_;
  fi_addr_t to_peer_ = FI_ADDR_NOTAVAIL;
};

}  // namespace fisim::probe

#endif  // SIM_FABRIC_PROFILE_PROBE_REMOTE_H_
