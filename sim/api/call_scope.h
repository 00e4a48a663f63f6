// What the entries of every ops table have in common.
#ifndef SIM_API_CALL_SCOPE_H_
#define SIM_API_CALL_SCOPE_H_

#include <rdma/fi_errno.h>

#include <utility>

#include "absl/functional/function_ref.h"
#include "sim/api/call.h"
#include "sim/api/layer.h"
#include "sim/api/object.h"
#include "sim/api/watcher.h"

namespace fisim::api {

// What a call on a closed object returns.
inline constexpr int kClosedObject = -FI_EOPBADSTATE;

// The entry for a call that is not offered.
template <typename Result, typename... Parameters>
Result NotOffered(Parameters... /*unused*/) {
  return -FI_ENOSYS;
}

template <typename T>
T& Self(const void* fid) {
  return static_cast<T&>(Object::Of(fid));
}

// Holds the lock for one call. It must be inlined into the ops table's entry,
// whose caller it notes.
class CallScope {
 public:
  [[gnu::always_inline]] CallScope(Object& object, Call call)
      : object_(object), layer_(object.layer()), call_(call) {
    const Caller caller{__builtin_return_address(0),
                        *static_cast<void**>(__builtin_frame_address(0))};
    // A call that may block is announced, for a thread that comes meanwhile.
    announced_ =
        MayBlock(call) ||
        layer_.only_caller_.load(std::memory_order_relaxed) != ThisThread() ||
        !layer_.lock_.TakeByBias();
    if (announced_) [[unlikely]]
      Enter(object, call, caller);
    layer_.caller_ = caller;
  }
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;
  [[gnu::always_inline]] ~CallScope() {
    if (announced_) [[unlikely]] {
      Leave(object_, call_);
    } else {
      layer_.lock_.unlock();
    }
  }

  // Whether the object is closed, which the watcher is then told.
  bool Rejects(Object& object) const {
    if (!object.closed()) [[likely]]
      return false;
    if (layer_.watcher_ != nullptr)
      layer_.watcher_->OnClosedObject(object, call_);
    return true;
  }

 private:
  static constexpr bool MayBlock(Call call) {
    return call == Call::kCqSread || call == Call::kEqSread ||
           call == Call::kCntrWait || call == Call::kWait;
  }

  // Static, so that the scope can live in registers.
  static void Enter(Object& object, Call call, Caller caller);
  static void Leave(Object& object, Call call);

  Object& object_;
  Layer& layer_;
  Call call_;
  bool announced_;
};

ssize_t InvokeInScope(const CallScope& scope, Invocation& invocation,
                      absl::FunctionRef<ssize_t()> body);

// Makes one watched call. `body` runs unless a fault takes its place.
template <typename Body>
[[gnu::always_inline]] inline auto Invoke(Invocation invocation, Body&& body) {
  const CallScope scope(invocation.object, invocation.call);
  return static_cast<decltype(body())>(InvokeInScope(scope, invocation, body));
}

// The same for a call that opens an object. `open` returns an Opened<T>.
template <typename Fid, typename Open>
[[gnu::always_inline]] inline int InvokeOpen(Invocation invocation,
                                             void* context, Fid** result,
                                             Open&& open) {
  const CallScope scope(invocation.object, invocation.call);
  invocation.context = context;
  return static_cast<int>(InvokeInScope(scope, invocation, [&]() -> ssize_t {
    if (result == nullptr) return -FI_EINVAL;
    auto opened = open();
    if (opened.object == nullptr) return opened.error;
    Object* object = opened.object.get();
    if (int error = object->layer().Adopt(std::move(opened.object), context))
      return error;
    invocation.other = object;
    *result = reinterpret_cast<Fid*>(object->fid());
    return 0;
  }));
}

}  // namespace fisim::api

#endif  // SIM_API_CALL_SCOPE_H_
