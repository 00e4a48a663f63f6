// The rules on an operation's context: as the provider's storage, and as what a
// claim, a trigger or a cancellation goes by.

#include <rdma/fi_trigger.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "sim/api/abi.h"
#include "sim/watch/check/watch.h"
#include "sim/watch/check/words.h"

namespace fisim::check {
namespace {

using api::Call;

const char* ModeOf(size_t context_bytes) {
  return context_bytes == sizeof(fi_context2) ? "FI_CONTEXT2" : "FI_CONTEXT";
}

const char* StructOf(size_t context_bytes) {
  return context_bytes == sizeof(fi_context2) ? "struct fi_context2"
                                              : "struct fi_context";
}

bool Claims(uint64_t flags, Call call) {
  return call == Call::kTrecvmsg && (flags & FI_CLAIM) != 0;
}

// Notes that the context is this post's, unless another operation has it.
void TakeContext(Post& post, iovec context) {
  Contexts& contexts = post.watch.contexts;
  const Flight* holder = nullptr;
  Flight* same = nullptr;
  contexts.Find(context, [&](Flight& other) {
    if (other.context == context.iov_base) same = &other;
    if (WhileInFlight(other) == Severity::kError &&
        (holder == nullptr || other.context < holder->context)) {
      holder = &other;
    }
    return false;
  });
  if (holder == nullptr) {
    if (same != nullptr) contexts.Remove(*same);
    post.flight.context_bytes = context.iov_len;
    contexts.Add(post.flight);
  } else if (Draft finding = post.Error("context-reused-in-flight")) {
    Cite(finding, *holder)
        .Say(
            "%s on %s passes a context that %s %s, whose completion has not "
            "been read",
            post.call_name(), post.endpoint.name(),
            holder == same ? "is still in use by" : "overlaps that of",
            NameOf(*holder))
        .Fix(absl::StrCat("under ", ModeOf(context.iov_len),
                          ", give each operation its own ",
                          StructOf(context.iov_len),
                          " until its entry is read, also after fi_cancel"));
  }
}

void CheckClaim(Post& post) {
  if (post.operation.call != Call::kTrecvmsg) return;
  void* context = post.operation.context;
  const char* problem = nullptr;
  if (!post.Has(FI_CLAIM)) {
    if (!post.Has(FI_DISCARD) || post.Has(FI_PEEK)) return;
    problem = "FI_DISCARD with neither FI_PEEK nor FI_CLAIM";
  } else if (context == nullptr) {
    problem = "FI_CLAIM and no context";
  } else if (!(post.Has(FI_PEEK) && post.Has(FI_DISCARD)) &&
             WhyUnusable({context, sizeof(fi_context)}) != nullptr) {
    post.flight.context_unusable = true;
    problem = "FI_CLAIM and a context that is no struct fi_context";
  } else if (!post.Has(FI_PEEK) && !post.notes.claims.contains(context)) {
    problem = "FI_CLAIM, but no peek has claimed a message with this context";
  } else {
    return;
  }
  if (Draft finding = post.Error("claim-mismatch")) {
    finding.Say("fi_trecvmsg on %s has %s", post.endpoint.name(), problem)
        .Fix(
            "peek with FI_PEEK | FI_CLAIM and a struct fi_context, read its "
            "completion, then pass the same context with FI_CLAIM");
  }
}

// Null if it is an open counter.
const char* WhyNoCounter(const Watch& watch, const fid_cntr* handle) {
  if (handle == nullptr ||
      WhyUnusable({const_cast<fid_cntr*>(handle), sizeof(*handle)}) !=
          nullptr ||
      handle->fid.fclass != FI_CLASS_CNTR) {
    return "names no counter";
  }
  const api::Object* counter = api::Object::Find(&handle->fid);
  if (counter == nullptr || &counter->layer() != &watch.layer) {
    // A real provider may have made it by an extension.
    return watch.options.simulated ? "names another provider's counter"
                                   : nullptr;
  }
  return counter->closed() ? "names a closed counter" : nullptr;
}

void CheckTrigger(Post& post) {
  const api::Operation& operation = post.operation;
  if (!post.Has(FI_TRIGGER) || operation.deferred ||
      api::IsInjectCall(operation.call)) {
    return;
  }
  const auto* context = static_cast<fi_triggered_context*>(operation.context);
  const char* why = WhyUnusable({operation.context, sizeof(*context)});
  if (why == nullptr && context->event_type == FI_TRIGGER_THRESHOLD) {
    why = WhyNoCounter(post.watch, context->trigger.threshold.cntr);
  } else if (why == nullptr && context->event_type > FI_TRIGGER_THRESHOLD + 1) {
    why = "has no valid event_type";
  }
  if (why == nullptr) return;
  if (Draft finding = post.Error("trigger-context-invalid")) {
    finding
        .Say("%s with FI_TRIGGER on %s passes a context that %s",
             post.call_name(), post.endpoint.name(), why)
        .Fix(
            "pass a struct fi_triggered_context with FI_TRIGGER_THRESHOLD, a "
            "counter and a threshold");
  }
}

}  // namespace

void CheckContextUse(Post& post) {
  if (post.receive() && !post.operation.wants_completion) {
    post.notes.has_silent_receives = true;
  }
  CheckClaim(post);
  CheckTrigger(post);
}

void CheckContextStorage(Post& post) {
  const api::Operation& operation = post.operation;
  const iovec context{operation.context,
                      api::ContextBytes(post.attributes().mode)};
  if (context.iov_len == 0 || !operation.wants_completion || operation.deferred)
    return;
  if (const char* why = WhyUnusable(context)) {
    post.flight.context_unusable = true;
    if (Draft finding = post.Error("context-missing")) {
      finding
          .Say(
              "%s on %s passes a context that %s, but under %s the provider "
              "writes to it",
              post.call_name(), post.endpoint.name(), why,
              ModeOf(context.iov_len))
          .Fix(absl::StrCat("pass a ", StructOf(context.iov_len),
                            " that lives until the completion, or take the bit "
                            "out of hints->mode"));
    }
    return;
  }
  TakeContext(post, context);
}

void VerifyContext(Watch& watch, Flight& flight) {
  if (!flight.context_filled ||
      (flight.more != nullptr && flight.more->doubtful)) {
    return;
  }
  const size_t bytes = flight.context_bytes;
  const char* why = WhyUnusable({flight.context, bytes});
  if (why == nullptr) {
    if (IsStillFilled(flight)) return;
    why = WhyAccessFailed({flight.context, bytes}, /*writing=*/true);
    if (why == nullptr) why = "was overwritten";
  }
  flight.context_filled = false;
  if (Draft finding =
          watch.reporter.Error("context-modified-in-flight", flight.blame())) {
    Cite(finding, flight)
        .Say(
            "the context of %s %s, while under %s its first %d bytes are the "
            "provider's",
            NameOf(flight), why, ModeOf(bytes), bytes)
        .Fix(absl::StrCat("embed a ", StructOf(bytes),
                          " in the request, pass its address, and neither "
                          "touch nor free it until the completion is read"));
  }
}

void NoteClaim(const Flight& flight, bool succeeded) {
  const uint64_t flags = flight.more->flags;
  if (!Claims(flags, flight.call)) return;
  if ((flags & FI_PEEK) == 0) {
    flight.owner->claims.erase(flight.context);
  } else if (succeeded && (flags & FI_DISCARD) == 0) {
    flight.owner->claims[flight.context] = {flight.number, flight.site};
  }
}

void CheckClaimsCollected(Watch& watch, api::Endpoint& endpoint) {
  const auto& claims = NotesOf(endpoint).claims;
  if (claims.empty()) return;
  const RawCallSite first =
      std::ranges::min_element(claims, {}, [](const auto& each) {
        return each.second.first;
      })->second.second;
  if (Draft finding =
          watch.reporter.Warning("claim-mismatch", {Call::kTrecvmsg, first})) {
    finding
        .Say("%s never collected %s that it had claimed", endpoint.name(),
             Counted(claims.size(), "message"))
        .Fix(
            "follow each claiming peek with FI_CLAIM, or FI_CLAIM | "
            "FI_DISCARD");
  }
}

void CheckCancel(Watch& watch, api::Endpoint& endpoint, void* context) {
  const EndpointNotes& notes = NotesOf(endpoint);
  const Flight* silent = nullptr;
  if (context != nullptr && notes.has_silent_receives) {
    for (const api::Ticket ticket : notes.tickets) {
      const Flight* flight = watch.flights.Find(ticket);
      if (flight == nullptr || flight->context != context) continue;
      if (!flight->silent) return;
      silent = flight;
    }
  }
  if (context != nullptr && silent == nullptr) return;
  if (Draft finding =
          watch.reporter.Warning("cancel-without-context", Call::kCancel)) {
    finding
        .Say("fi_cancel on %s names %s", endpoint.name(),
             silent != nullptr ? "an operation that asked for no completion, "
                                 "whose context the provider may ignore"
                               : "no context")
        .Fix(
            "post what may be cancelled with a context and with FI_COMPLETION");
    if (silent != nullptr) Cite(finding, *silent);
  }
}

void CheckDeferredWork(Watch& watch, const api::ControlArguments& control) {
  const auto* work = static_cast<const fi_deferred_work*>(control.argument);
  if (control.command != FI_QUEUE_WORK || work == nullptr) return;
  const char* why = WhyNoCounter(watch, work->triggering_cntr);
  if (why == nullptr && work->completion_cntr != nullptr &&
      (work->op_type == FI_OP_CNTR_SET || work->op_type == FI_OP_CNTR_ADD)) {
    why = "changes a counter and has a completion_cntr";
  }
  if (why == nullptr) return;
  if (Draft finding =
          watch.reporter.Error("trigger-context-invalid", Call::kControl)) {
    finding.Say("FI_QUEUE_WORK was given work that %s", why)
        .Fix(
            "set triggering_cntr, and leave completion_cntr NULL for counter "
            "operations")
        .ManPage("fi_trigger(3), DEFERRED WORK QUEUES");
  }
}

}  // namespace fisim::check
