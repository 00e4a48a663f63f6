// Remote calls with retries and a timeout. The server carries out each call
// once, however often its request is sent. Calls that are outstanding together
// may be carried out in any order.
#ifndef EXAMPLES_RPC_RPC_H_
#define EXAMPLES_RPC_RPC_H_

#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "examples/rpc/channel.h"

namespace rpc {

inline constexpr std::chrono::seconds kResendAfter{5};
inline constexpr std::chrono::seconds kTimeout{120};

class Client {
 public:
  explicit Client(Channel& channel) : channel_(channel) {}

  // Gives the id to pass to Finish. Text is cut to what a packet holds.
  uint64_t Start(absl::string_view request);
  // The reply, or DeadlineExceeded after kTimeout.
  absl::StatusOr<std::string> Finish(uint64_t id);
  absl::StatusOr<std::string> Call(absl::string_view request) {
    return Finish(Start(request));
  }

 private:
  using Clock = std::chrono::steady_clock;

  struct Pending {
    Packet request;
    Clock::time_point send_at;
    std::optional<std::string> reply;
  };

  void Poll();

  Channel& channel_;
  uint64_t last_id_ = 0;
  std::map<uint64_t, Pending> pending_;
};

class Server {
 public:
  using Handler = std::function<std::string(absl::string_view request)>;

  Server(Channel& channel, Handler handler)
      : channel_(channel), handler_(std::move(handler)) {}

  void Poll();

 private:
  Channel& channel_;
  Handler handler_;
  // A real server would forget the replies that its client has acknowledged.
  std::map<uint64_t, Packet> replies_;
  std::deque<uint64_t> unsent_;
};

}  // namespace rpc

#endif  // EXAMPLES_RPC_RPC_H_
