// The rules on keeping the provider going.

#include "sim/watch/check/watch.h"
#include "sim/watch/check/words.h"

namespace fisim::check {
namespace {

// A few bare retries prove nothing.
constexpr uint32_t kBareRetries = 1000;

}  // namespace

void NoteMore(Post& post) {
  OpenRun& run = post.notes.more;
  if (!post.Has(FI_MORE)) return run.reset();
  run.emplace(post.operation.call, post.watch.Here());
  // The post that ends the run must be seen.
  post.notes.plain_calls = 0;
  post.plain = false;
}

void CheckRunEnded(Watch& watch, api::Object& object) {
  OpenRun run;
  if (auto* endpoint = object.As<api::Endpoint>())
    run.swap(NotesOf(*endpoint).more);
  if (auto* av = object.As<api::Av>()) run.swap(NotesOf(*av).more);
  if (!run) return;
  if (Draft finding = watch.reporter.Warning("more-not-finished",
                                             {run->first, run->second})) {
    finding
        .Say(
            "the last %s on %s had FI_MORE, so the provider may hold it back "
            "for ever",
            api::Name(run->first), object.name())
        .Fix("leave FI_MORE off the last call of a run");
  }
}

void CheckRetries(Watch& watch, api::Endpoint& endpoint, api::Call call) {
  if (endpoint.domain() == nullptr ||
      endpoint.domain()->attributes().data_progress == FI_PROGRESS_AUTO) {
    return;
  }
  EndpointNotes& notes = NotesOf(endpoint);
  const uint64_t activity = endpoint.rank().polls + endpoint.accepted();
  if (std::exchange(notes.activity, activity) != activity) notes.refusals = 0;
  if (++notes.refusals != kBareRetries) return;
  if (Draft finding = watch.reporter.Warning("eagain-without-progress", call)) {
    finding
        .Say(
            "%s on %s has returned -FI_EAGAIN %d times in a row, with no read "
            "of a CQ or counter in between",
            api::Name(call), endpoint.name(), notes.refusals)
        .Fix(
            "call fi_cq_read before each retry; under manual progress nothing "
            "else frees the queue");
  }
}

void CheckStarved(Watch& watch) {
  for (const api::EndpointState& state : watch.layer.TakeSnapshot().endpoints) {
    const size_t work = WorkAwaitingProgress(state);
    api::Object* endpoint =
        work != 0 ? watch.layer.FindObject(state.id) : nullptr;
    if (endpoint == nullptr) continue;
    const Notes& notes = NotesOf(*endpoint);
    if (Draft finding = watch.reporter.Warning(
            "progress-starved", {notes.opened_by, notes.opened_at})) {
      finding
          .Say("nobody polls %s, where manual progress holds up %s", state.name,
               Counted(work, "operation"))
          .Fix(HowToProgress(state));
    }
    // The hang report lists the others.
    return;
  }
}

}  // namespace fisim::check
