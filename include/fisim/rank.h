// One process of a simulated job, as its own code sees it.
//
// A rank makes plain fi_* calls and may open every object by itself; it may
// start threads, sleep and read clocks. What is here only saves typing.
//
// Every helper that waits keeps the rank's endpoints progressing meanwhile. A
// helper that cannot do its job fails or skips the case and does not return.
// Under the scheduler the rank ends there, and no destructor runs; on OS
// threads it is unwound by an exception, which it must let pass.
#ifndef FISIM_RANK_H_
#define FISIM_RANK_H_

#include <rdma/fabric.h>

#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "fisim/endpoint.h"
#include "fisim/outcome.h"

namespace fisim {

namespace shim {
class RankState;
}  // namespace shim

class Fabric;

struct FreeInfo {
  void operator()(fi_info* info) const { fi_freeinfo(info); }
};
using InfoPtr = std::unique_ptr<fi_info, FreeInfo>;

// Thread safe.
class Rank {
 public:
  // Calls a function whenever the rank waits in a helper, while it lives.
  using ProgressHook = std::shared_ptr<void>;

  explicit Rank(shim::RankState& state) : state_(state) {}
  Rank(const Rank&) = delete;
  Rank& operator=(const Rank&) = delete;

  const std::string& name() const;
  // From 0, in the order that the case added its ranks.
  int index() const;
  int size() const;
  const std::string& NameOf(int index) const;
  // How many times this rank has been restarted after a crash.
  int incarnation() const;
  Fabric& fabric() const;

  // -- Endpoints --

  // Opens and enables a connectionless endpoint, with a fabric, a domain, an AV
  // and CQs of its own, and publishes its address. It is closed once every rank
  // has returned, and makes progress until then. Skips the case if the provider
  // does not offer it.
  Endpoint& Open(const EndpointOptions& options = {},
                 Where where = Where::Here());
  // The two ends of an FI_EP_MSG connection, whatever `options.type` says.
  Endpoint& Accept(absl::string_view rank, const EndpointOptions& options = {},
                   Where where = Where::Here());
  Endpoint& Connect(absl::string_view rank, const EndpointOptions& options = {},
                    Where where = Where::Here());

  // For a rank that opens its own objects: the hints that Open would use, and
  // the provider's answer, without which the case is skipped.
  InfoPtr Hints(const EndpointOptions& options = {}) const;
  InfoPtr GetInfo(const fi_info& hints, uint32_t version = kApiVersion,
                  Where where = Where::Here()) const;
  [[nodiscard]] ProgressHook WhileWaiting(std::function<void()> progress);

  // -- Talking to other ranks, outside the fabric --

  // Makes `bytes` known under this rank's name and `key`.
  void Publish(absl::string_view key, absl::string_view bytes = "");
  // Waits until `rank` has published `key`, and gives its latest value.
  std::string Fetch(absl::string_view rank, absl::string_view key,
                    Where where = Where::Here());

  template <typename T>
  void PublishValue(absl::string_view key, const T& value) {
    static_assert(std::is_trivially_copyable_v<T>);
    Publish(key, {reinterpret_cast<const char*>(&value), sizeof value});
  }
  template <typename T>
  T FetchValue(absl::string_view rank, absl::string_view key,
               Where where = Where::Here()) {
    static_assert(std::is_trivially_copyable_v<T>);
    T value;
    std::memcpy(&value, FetchSized(rank, key, sizeof value, where).data(),
                sizeof value);
    return value;
  }

  // Waits for every rank that has neither returned nor crashed.
  void Barrier(Where where = Where::Here());

  // -- Waiting --

  // Lets each endpoint progress once, and takes nothing from its CQs.
  void Progress();
  // Waits until `done`. A hang report says that the rank waits for `what`.
  void Await(absl::string_view what, absl::FunctionRef<bool()> done,
             Where where = Where::Here());
  // Makes progress for `span`: the way to show that something does not happen.
  void ProgressFor(absl::Duration span);
  // The time since the run began; virtual under the scheduler.
  absl::Duration Now() const;

 private:
  std::string FetchSized(absl::string_view rank, absl::string_view key,
                         size_t size, Where where);

  shim::RankState& state_;
};

}  // namespace fisim

#endif  // FISIM_RANK_H_
