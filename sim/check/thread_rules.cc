// The domain's threading model, which binds the data calls only.

#include <mutex>

#include "absl/strings/str_cat.h"
#include "sim/check/watch.h"

namespace fisim::check {
namespace {

using api::Call;

bool IsDataCall(Call call) {
  return api::IsTransfer(call) ||
         (call >= Call::kCqRead && call <= Call::kCqSread) ||
         (call >= Call::kCntrRead && call <= Call::kCntrWait);
}

// Without the lock, notes must not be made.
Notes* Existing(api::Object& object) {
  return static_cast<Notes*>(object.annotation.get());
}

// The object on which this call must be alone, or null.
api::Object* UnitOf(api::Object& object, Call call) {
  const Notes* notes = Existing(object);
  if (!IsDataCall(call)) return nullptr;
  if (notes->threading == FI_THREAD_DOMAIN) return notes->domain;
  auto* alias = object.As<api::Endpoint>();
  if (alias == nullptr) return &object;
  api::Endpoint& endpoint = alias->base();
  const bool receive = api::IsReceive(api::KindOf(call));
  if (notes->threading == FI_THREAD_COMPLETION) {
    const api::Bindings& bound = endpoint.bindings();
    return receive ? bound.rx_cq : bound.tx_cq;
  }
  // FI_THREAD_FID lets a receive and a transmit be posted at once.
  return notes->threading == FI_THREAD_FID && receive ? nullptr : &endpoint;
}

const char* ModelName(fi_threading threading) {
  switch (threading) {
    case FI_THREAD_DOMAIN:
      return "FI_THREAD_DOMAIN";
    case FI_THREAD_COMPLETION:
      return "FI_THREAD_COMPLETION";
    case FI_THREAD_ENDPOINT:
      return "FI_THREAD_ENDPOINT";
    default:
      return "FI_THREAD_FID";
  }
}

}  // namespace

void EnterMonitor(Watch& watch, api::Object& object, Call call,
                  api::Caller caller) {
  api::Object* unit = UnitOf(object, call);
  if (unit == nullptr) return;
  // Relaxed, so that ThreadSanitizer learns of no order from it.
  constexpr auto kRelaxed = std::memory_order_relaxed;
  Monitor& monitor = Existing(*unit)->monitor;
  const Site site = SiteOf(caller);
  if (monitor.callers.fetch_add(1, kRelaxed) == 0) {
    monitor.call.store(call, kRelaxed);
    monitor.return_address.store(site.return_address, kRelaxed);
    monitor.outer.store(site.outer, kRelaxed);
    return;
  }
  const std::lock_guard lock(watch.layer);
  if (object.closed()) return;
  if (Draft finding =
          watch.reporter.Error("thread-model-violated", {call, site})) {
    finding
        .Say(
            "%s on %s overlaps another thread's call, but %s allows one at a "
            "time on %s",
            api::Name(call), object.name(),
            ModelName(Existing(object)->threading), unit->name())
        .Detail(
            "other",
            absl::StrCat(api::Name(monitor.call), " at ",
                         Describe(Site{monitor.return_address, monitor.outer})))
        .Fix("hold one lock around these calls, or ask for FI_THREAD_SAFE");
  }
}

void LeaveMonitor(api::Object& object, Call call) {
  if (api::Object* unit = UnitOf(object, call)) {
    Existing(*unit)->monitor.callers.fetch_sub(1, std::memory_order_relaxed);
  }
}

}  // namespace fisim::check
