// What a CQ, counter or EQ has for making progress and for being waited on.
#ifndef SIM_FABRIC_ENGINE_POLLER_H_
#define SIM_FABRIC_ENGINE_POLLER_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/time/time.h"
#include "sim/api/object.h"

namespace fisim::engine {

class Port;

struct Rank : api::Rank {
  uint32_t host = 0;
  // The host that its loopback and this machine's addresses lead to, as an ip.
  uint32_t home_ip = 0;
  uint32_t ports = 0;
  // Grows whenever something happens that the rank may care about.
  uint64_t activity = 0;
  // Of its current spell with nothing to do.
  uint64_t rests = 0;
  uint64_t idle_activity = ~uint64_t{0};
  absl::Duration idle_since;
  absl::Duration last_rest;
};

// How long one caller has been finding nothing.
struct Patience {
  uint64_t activity = 0;
  uint64_t rests = 0;
  uint32_t streak = 0;
};

// A file descriptor that becomes readable when signalled, until cleared.
class WaitDescriptor {
 public:
  WaitDescriptor() = default;
  WaitDescriptor(const WaitDescriptor&) = delete;
  WaitDescriptor& operator=(const WaitDescriptor&) = delete;
  ~WaitDescriptor() { Close(); }

  // Opens it if need be. A negative FI_ errno if that fails. `before_wake` is
  // called once, when it is next about to become readable.
  int Get(std::function<void()> before_wake);
  [[gnu::noinline]] void Signal();
  void Clear();
  void Close();

 private:
  int fd_ = -1;
  bool signalled_ = false;
  std::function<void()> before_wake_;
};

struct Poller {
  explicit Poller(Rank& owner) : rank(owner) {}

  Rank& rank;
  // The ports that it progresses, and that have something to do.
  std::vector<Port*> ready;
  WaitDescriptor* descriptor = nullptr;
  Patience patience;
};

}  // namespace fisim::engine

#endif  // SIM_FABRIC_ENGINE_POLLER_H_
