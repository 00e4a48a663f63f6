// How an operation is accepted, and how its end reaches the application.
#ifndef SIM_ENGINE_PROMISE_H_
#define SIM_ENGINE_PROMISE_H_

#include <cstdint>

#include "sim/api/abi.h"
#include "sim/api/operation.h"
#include "sim/engine/context.h"
#include "sim/engine/counter.h"
#include "sim/engine/records.h"
#include "sim/engine/triggers.h"

namespace fisim::engine {

// `work` is null unless the operation was triggered.
inline Promise MakePromise(Context& context, const api::Operation& operation,
                           const Work* work) {
  const bool deferred = work != nullptr && work->request != nullptr;
  return {.context = &context,
          .op_context = operation.context,
          .work_counter = deferred ? work->counter : nullptr,
          .id = operation.id,
          .ordinal = ++context.ordinals[static_cast<size_t>(operation.call)],
          .call = operation.call,
          .kind = operation.kind,
          .wants_entry = operation.wants_completion,
          .counted = !deferred || operation.wants_completion,
          .lost = false};
}

// Tagged receives inherit the flag with op_flags, and it is not for them.
inline bool IsMultiReceive(const api::Operation& operation) {
  return (operation.flags & (FI_MULTI_RECV | FI_PEEK | FI_CLAIM)) ==
             FI_MULTI_RECV &&
         api::IsReceive(operation.kind) &&
         (!api::IsTagged(operation.kind) || api::TakesFlags(operation.call));
}

// Writes api::kContextFill over the program's memory. False if that is gone.
bool Fill(void* memory, size_t bytes);

// Whether the operation's fi_context is memory that can be read and written.
bool MayUseContext(const Context& context, const api::Operation& operation);

// Uses the operation's fi_context as a provider may, to show up a program that
// keeps something of its own there.
[[gnu::noinline]] void Scribble(const Context& context,
                                const api::Operation& operation);

// From here on the operation is the provider's.
inline Promise Accept(Context& context, const api::Operation& operation,
                      const Work* work) {
  const Promise promise = MakePromise(context, operation, work);
  context.attempts = 0;
  context.refusals.count = 0;
  if (context.limits.context_bytes != 0 && work == nullptr) [[unlikely]]
    Scribble(context, operation);
  return promise;
}

// Where an operation's end is reported, and how freely.
struct Outlet {
  const Context& context;  // For a shared receive, the one that it arrived at.
  bool in_order = false;   // Its entry may not pass older ones.
  bool last = true;  // A multi-receive buffer has no more entries to come.
};

inline CompletionQueue* QueueFor(const Promise& promise,
                                 const Context& context) {
  return api::IsReceive(promise.kind) ? context.rx_cq : context.tx_cq;
}

inline void Count(const Promise& promise, const Context& context,
                  api::Tally tally) {
  Counter* counter = promise.counted
                         ? context.CounterFor(api::CountedAs(promise.kind))
                         : nullptr;
  if (counter != nullptr) counter->Add(tally, 1);
  if (promise.work_counter != nullptr && promise.work_counter != counter) {
    promise.work_counter->Add(tally, 1);
  }
}

[[gnu::noinline]] inline void EndSilently(const Promise& promise, int error) {
  World& world = promise.context->world;
  world.recorder().Record({.type = trace::Event::kFinish,
                           .call = promise.call,
                           .error = static_cast<int16_t>(error),
                           .object = promise.id.endpoint,
                           .number = promise.id.number});
  world.NoteSilentEnd(promise.id.ticket);
  // Its place in the queue may be what a retry loop waits for.
  world.NoteActivity(promise.context->rank);
}

// What a seed may do to the newest entry of `queue`.
[[gnu::noinline]] void Vary(const Promise& promise, CompletionQueue& queue,
                            api::Completion& completion, bool in_order);

// `entry` has all but its op_context.
inline void Succeed(const Promise& promise, const Outlet& outlet,
                    const fi_cq_tagged_entry& entry,
                    fi_addr_t source = FI_ADDR_NOTAVAIL) {
  CompletionQueue* queue = QueueFor(promise, outlet.context);
  const bool wanted = promise.wants_entry || (entry.flags & FI_MULTI_RECV) != 0;
  api::Completion* completion =
      wanted && queue != nullptr && !promise.lost ? queue->Add() : nullptr;
  if (completion != nullptr) [[likely]] {
    completion->entry = entry;
    completion->entry.op_context = promise.op_context;
    completion->source = source;
    completion->id = promise.id;
    if (outlet.context.seeded) [[unlikely]] {
      Vary(promise, *queue, *completion, outlet.in_order);
    }
  } else if (outlet.last) {
    EndSilently(promise, 0);
  }
  if (!promise.lost) Count(promise, outlet.context, api::Tally::kSuccesses);
}

// `failure` has all but its op_context and id.
[[gnu::noinline]] void Fail(const Promise& promise, Outlet outlet,
                            api::Failure failure);
[[gnu::noinline]] void Fail(const Promise& promise, int error);
// The same for an operation that has not started. A multi-receive buffer is
// released with it.
[[gnu::noinline]] void Fail(Promise promise, const api::Operation& operation,
                            int error);

}  // namespace fisim::engine

#endif  // SIM_ENGINE_PROMISE_H_
