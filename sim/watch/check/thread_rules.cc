// The domain's threading model, which binds the data calls, and under
// FI_PROGRESS_CONTROL_UNIFIED the control calls too.

#include "absl/strings/str_cat.h"
#include "sim/watch/check/watch.h"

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

// A control call on a CQ, a counter or an endpoint takes its turn among the
// data calls there, and the others among themselves.
api::Object* UnitOfControl(api::Object& object, const Notes& notes, Call call) {
  // The purpose of fi_cq_signal is to be called while another thread waits.
  if (!notes.domain->attributes().control_unified || call == Call::kCqSignal) {
    return nullptr;
  }
  // A bind may change the answer before it leaves.
  if (notes.threading == FI_THREAD_DOMAIN || call == Call::kEpBind) {
    return notes.domain;
  }
  if (api::Waitable::From(&object) != nullptr) return &object;
  auto* endpoint = object.As<api::Endpoint>();
  if (endpoint == nullptr) return notes.domain;
  if (notes.threading != FI_THREAD_COMPLETION) return &endpoint->base();
  const api::Bindings& bound = endpoint->base().bindings();
  return bound.tx_cq != nullptr ? bound.tx_cq : bound.rx_cq;
}

// The object on which this call must be alone, or null.
api::Object* UnitOf(api::Object& object, Call call) {
  const Notes* notes = Existing(object);
  if (!IsDataCall(call)) return UnitOfControl(object, *notes, call);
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

void EnterCriticalSection(Watch& watch, api::Object& object, Call call,
                          api::Caller caller) {
  api::Object* unit = UnitOf(object, call);
  if (unit == nullptr) return;
  // Relaxed, so that ThreadSanitizer learns of no order from it.
  constexpr auto kRelaxed = std::memory_order_relaxed;
  CriticalSection& section = Existing(*unit)->section;
  const RawCallSite site = SiteOf(caller);
  if (section.callers.fetch_add(1, kRelaxed) == 0) {
    section.thread.store(api::ThisThread(), kRelaxed);
    section.call.store(call, kRelaxed);
    section.return_address.store(site.return_address, kRelaxed);
    section.outer.store(site.outer, kRelaxed);
    return;
  }
  // A real provider may call the program back, which may then call again.
  if (!watch.options.simulated &&
      section.thread.load(kRelaxed) == api::ThisThread()) {
    return;
  }
  const Call other_call = section.call;
  const RawCallSite other_site{section.return_address, section.outer};
  const util::Hold lock(watch.layer);
  if (object.closed()) return;
  const bool control = !IsDataCall(call) || !IsDataCall(other_call);
  if (Draft finding =
          watch.reporter.Error(control ? RuleId("control-not-serialized")
                                       : RuleId("thread-model-violated"),
                               {call, site})) {
    finding
        .Say(
            "%s on %s overlaps another thread's call, but %s%s allows one at a "
            "time on %s",
            api::Name(call), object.name(),
            ModelName(Existing(object)->threading),
            control ? " with FI_PROGRESS_CONTROL_UNIFIED" : "", unit->name())
        .Detail("other", absl::StrCat(api::Name(other_call), " at ",
                                      Describe(other_site)))
        .Fix(control ? "hold one lock around these calls, or ask for "
                       "FI_PROGRESS_MANUAL"
                     : "hold one lock around these calls, or ask for "
                       "FI_THREAD_SAFE");
  }
}

void LeaveCriticalSection(api::Object& object, Call call) {
  if (api::Object* unit = UnitOf(object, call)) {
    Existing(*unit)->section.callers.fetch_sub(1, std::memory_order_relaxed);
  }
}

}  // namespace fisim::check
