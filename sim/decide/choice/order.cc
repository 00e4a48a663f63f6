#include "sim/decide/choice/order.h"

#include <algorithm>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace fisim::choice {
namespace {

constexpr absl::string_view kVerbs[] = {"posts ", "refuses ", "takes in ",
                                        "gives out ", "exits"};

constexpr uint64_t kMostRefusals = 16;
constexpr uint64_t kCheckPeriodMs = 100;

uint64_t PatienceSeconds(uint64_t recorded_seconds) {
  return 15 + 5 * recorded_seconds;
}

std::string Words(absl::string_view actor, const Step& step) {
  return absl::StrCat(actor, " ", kVerbs[step.kind], step.what);
}

}  // namespace

absl::Status Order::Follow(absl::string_view process, const std::string& path,
                           bool exhaustive) {
  const absl::Status status =
      ForEachStep(path, [&](absl::string_view name, absl::string_view text) {
        if (!absl::ConsumePrefix(&name, prefix_) || !BelongsTo(name, process))
          return;
        const std::optional<Step> step = ParseStep(text);
        if (!step) return;
        absl::StrAppend(&ActorNamed(name).recorded, text, "\n");
        ++steps_left_;
        if (step->kind == Step::kPost) ++tally_.recorded_posts;
        if (step->kind == Step::kEnd) tally_.must_exit = true;
      });
  for (auto& [name, actor] : actors_) {
    actor.rest = actor.recorded;
    Advance(actor);
  }
  exhaustive_ = exhaustive;
  replaying_ = true;
  return status;
}

void Order::Advance(Actor& actor) {
  const absl::string_view line = actor.rest.substr(0, actor.rest.find('\n'));
  actor.next = ParseStep(line);
  if (actor.next) actor.rest.remove_prefix(line.size() + 1);
}

Order::Actor& Order::ActorNamed(absl::string_view name) {
  const auto [entry, added] = actors_.try_emplace(name);
  if (added) {
    entry->second.name = entry->first;
    entry->second.text = Define(absl::StrCat(prefix_, name));
  }
  return entry->second;
}

bool Order::IsEndless(Actor& actor) {
  if (std::exchange(actor.refused_at, clock_) != clock_) actor.refusals = 0;
  return ++actor.refusals > kMostRefusals && !following();
}

void Order::Compare(Actor& actor, Step::Kind kind,
                    std::span<const Phrase> what) {
  const std::string words = Spell(what);
  const Step step{kind, words};
  const Step* next = Next(actor);
  const bool fits =
      next != nullptr && next->kind == step.kind && next->what == step.what;
  if (fits && (step.kind != Step::kEnd || Due(*next))) {
    Advance(actor);
    --steps_left_;
    if (step.kind == Step::kPost) ++tally_.followed_posts;
    if (step.kind != Step::kEnd) return;
    // Its other threads may have got further, or less far.
    tally_.followed_posts = tally_.recorded_posts;
    tally_.must_exit = replaying_ = false;
    steps_left_ = 0;
    return;
  }
  if (!following() && (!exhaustive_ || step.kind != Step::kPost)) return;
  uint64_t seconds = 0;
  Diverge(absl::StrCat(
      "in this run, ", Words(actor.name, step), "; in the recording, ",
      !following()               ? "there is no such step"
      : next != nullptr && !fits ? Words(actor.name, *next)
                                 : Awaited(seconds),
      " (after ", clock_, " posts and reads of that process)"));
}

std::string Order::Awaited(uint64_t& seconds) const {
  const Actor* first = nullptr;
  // A step that moves the clock is the last at its time.
  const auto place = [](const Actor& actor) {
    const Step& step = *actor.next;
    return std::tuple(step.clock,
                      Step::Ticks(step.kind) || step.kind == Step::kEnd,
                      actor.name);
  };
  for (const auto& [name, actor] : actors_) {
    if (!actor.next) continue;
    if (Due(*actor.next)) seconds = std::max(seconds, actor.next->seconds);
    if (first == nullptr || place(actor) < place(*first)) first = &actor;
  }
  return first != nullptr ? Words(first->name, *first->next) : "";
}

void Order::CheckPatience() {
  if (!following()) return;
  const uint64_t now_ms = now_ms_;
  if (now_ms < next_check_ms_) return;
  next_check_ms_ = now_ms + kCheckPeriodMs;
  uint64_t seconds = 0;
  const std::string awaited = Awaited(seconds);
  if (listener_.AnyDivergence()) {
    steps_left_ = 0;
    replaying_ = false;
  } else if ((now_ms - last_tick_ms_) / 1000 >= PatienceSeconds(seconds)) {
    Diverge(absl::StrCat("in the recording, ", awaited, " (after ", clock_,
                         " posts and reads of that process); in this run, that "
                         "did not happen within ",
                         PatienceSeconds(seconds), "s"));
  }
}

void Order::Diverge(absl::string_view how) {
  steps_left_ = 0;
  replaying_ = false;
  listener_.OnDivergence(how);
}

}  // namespace fisim::choice
