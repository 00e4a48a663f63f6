// How a case's ranks are spread over processes, and how those exchange bytes.
// A case with no Peers runs all of its ranks in this process.
#ifndef SHIM_PEERS_H_
#define SHIM_PEERS_H_

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"

namespace fisim::shim {

// Calls come from any rank's thread, but one at a time.
class Peers {
 public:
  virtual ~Peers() = default;

  // Whether this process runs that rank.
  virtual bool Hosts(int rank) = 0;

  // Tells every other process.
  virtual void Send(absl::string_view key, absl::string_view value) = 0;
  // Hands over what the others have sent, in each one's order. Never blocks.
  virtual void Poll(
      absl::FunctionRef<void(absl::string_view key, absl::string_view value)>
          receive) = 0;
};

}  // namespace fisim::shim

#endif  // SHIM_PEERS_H_
