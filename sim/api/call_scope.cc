#include "sim/api/call_scope.h"

namespace fisim::api {
namespace {

bool MakesProgress(Call call) {
  switch (call) {
    case Call::kCqRead:
    case Call::kCqReaderr:
    case Call::kCqSread:
    case Call::kEqRead:
    case Call::kEqSread:
    case Call::kCntrRead:
    case Call::kCntrReaderr:
    case Call::kCntrWait:
    case Call::kWait:
    case Call::kTrywait:
    case Call::kPoll:
      return true;
    default:
      return false;
  }
}

}  // namespace

void CallScope::Enter(Caller caller) {
  const void* only = layer_.only_caller_.load(std::memory_order_relaxed);
  if (only != nullptr && only != ThisThread() &&
      (only != &layer_ ||
       !layer_.only_caller_.compare_exchange_strong(only, ThisThread()))) {
    layer_.only_caller_ = nullptr;
  }
  if (layer_.watcher_ != nullptr)
    layer_.watcher_->Enter(object_, call_, caller);
  Runtime* runtime = layer_.runtime_;
  if (runtime != nullptr && runtime->scheduled() &&
      (IsTransfer(call_) || MakesProgress(call_) || call_ == Call::kCancel)) {
    runtime->Yield();
  }
  layer_.lock();
  if (runtime != nullptr && layer_.CurrentRank().crashed) {
    layer_.unlock();
    runtime->Die();
  }
}

void CallScope::Leave() {
  Runtime* runtime = layer_.runtime_;
  const bool crashed = runtime != nullptr && object_.rank().crashed &&
                       layer_.CurrentRank().crashed;
  layer_.unlock();
  if (layer_.watcher_ != nullptr) layer_.watcher_->Leave(object_, call_);
  if (crashed) runtime->Die();
}

ssize_t InvokeInScope(const CallScope& scope, Invocation& invocation,
                      absl::FunctionRef<ssize_t()> body) {
  if (scope.Rejects(invocation.object) ||
      (invocation.other != nullptr && scope.Rejects(*invocation.other))) {
    return kClosedObject;
  }
  Layer& layer = invocation.object.layer();
  Watcher* watcher = layer.watcher();
  if (MakesProgress(invocation.call)) ++invocation.object.rank().polls;
  if (watcher != nullptr) watcher->Before(invocation);
  ssize_t result = layer.Intercept(invocation);
  if (result == 0) result = body();
  if (watcher != nullptr) watcher->After(invocation, result);
  return result;
}

}  // namespace fisim::api
