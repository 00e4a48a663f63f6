#include "sim/choice/order.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <tuple>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace fisim::choice {
namespace {

struct KindInfo {
  absl::string_view name;  // Recordings hold it.
  absl::string_view verb;
};

constexpr KindInfo kKinds[] = {{"post", "posts "},
                               {"refuse", "refuses "},
                               {"take", "takes in "},
                               {"read", "gives out "},
                               {"end", "exits"}};

// A retry loop that goes on for longer takes no more room.
constexpr uint64_t kMostRefusals = 16;
constexpr absl::Duration kCheckPeriod = absl::Milliseconds(100);

absl::Duration Patience(uint64_t recorded_seconds) {
  return absl::Seconds(15) + 5 * absl::Seconds(recorded_seconds);
}

std::optional<Step> ParseStep(absl::string_view text) {
  const std::vector<absl::string_view> words =
      absl::StrSplit(text, absl::MaxSplits(' ', 4));
  const KindInfo* kind = std::ranges::find(kKinds, words[0], &KindInfo::name);
  if (kind == std::end(kKinds) || words.size() < 4) return std::nullopt;
  Step step{static_cast<Step::Kind>(kind - kKinds),
            std::string(words.size() > 4 ? words[4] : "")};
  if (!absl::SimpleAtoi(words[1], &step.clock) ||
      !absl::SimpleAtoi(words[2], &step.polls) ||
      !absl::SimpleAtoi(words[3], &step.seconds)) {
    return std::nullopt;
  }
  return step;
}

std::string Words(absl::string_view actor, const Step& step) {
  return absl::StrCat(actor, " ", kKinds[step.kind].verb, step.what);
}

bool Ticks(Step::Kind kind) {
  return kind == Step::kPost || kind == Step::kRead;
}

}  // namespace

absl::Status Order::Follow(absl::string_view process, const Orders& orders) {
  const std::string prefix = absl::StrCat(process, "/");
  for (const auto& [name, texts] : orders) {
    if (name != process && !absl::StartsWith(name, prefix)) continue;
    std::deque<Step>& steps = actors_[name].steps;
    for (const std::string& text : texts) {
      std::optional<Step> step = ParseStep(text);
      if (!step) {
        return absl::DataLossError(
            absl::StrCat("the recording has an unknown step, '", text, "'"));
      }
      steps.push_back(*std::move(step));
      ++steps_left_;
    }
  }
  return absl::OkStatus();
}

const Step* Order::Next(absl::string_view actor) {
  const std::deque<Step>& steps = actors_[actor].steps;
  return following() && !steps.empty() ? &steps.front() : nullptr;
}

uint64_t Order::EmptyPolls(absl::string_view actor) {
  const Actor& state = actors_[actor];
  return state.polled_at == clock_ ? state.polls : 0;
}

void Order::NoteEmptyPoll(absl::string_view actor) {
  Actor& state = actors_[actor];
  if (std::exchange(state.polled_at, clock_) != clock_) state.polls = 0;
  ++state.polls;
}

void Order::Note(absl::string_view actor, Step::Kind kind,
                 absl::string_view what) {
  Actor& state = actors_[actor];
  if (kind == Step::kRefuse) {
    if (std::exchange(state.refused_at, clock_) != clock_) state.refusals = 0;
    if (++state.refusals > kMostRefusals && !following()) return;
  }
  const absl::Duration now = listener_.Now();
  listener_.OnStep(actor, absl::StrCat(kKinds[kind].name, " ", clock_, " ",
                                       EmptyPolls(actor), " ",
                                       absl::ToInt64Seconds(now - last_tick_),
                                       what.empty() ? "" : " ", what));
  if (following()) Compare(actor, state, {kind, std::string(what)});
  if (Ticks(kind)) {
    ++clock_;
    last_tick_ = now;
  }
}

void Order::Compare(absl::string_view name, Actor& actor, const Step& step) {
  const Step* next = Next(name);
  const bool fits =
      next != nullptr && next->kind == step.kind && next->what == step.what;
  if (fits && (step.kind != Step::kEnd || Due(*next))) {
    actor.steps.pop_front();
    steps_left_ = step.kind == Step::kEnd ? 0 : steps_left_ - 1;
    return;
  }
  uint64_t seconds = 0;
  Diverge(absl::StrCat(
      "in this run, ", Words(name, step), "; in the recording, ",
      next != nullptr && !fits ? Words(name, *next) : Awaited(seconds),
      " (after ", clock_, " posts and reads of that process)"));
}

std::string Order::Awaited(uint64_t& seconds) const {
  const std::pair<const std::string, Actor>* first = nullptr;
  // A step that moves the clock is the last at its time.
  const auto place = [](const auto& actor) {
    const Step& step = actor.second.steps.front();
    return std::tuple(step.clock, Ticks(step.kind) || step.kind == Step::kEnd,
                      absl::string_view(actor.first));
  };
  for (const auto& actor : actors_) {
    if (actor.second.steps.empty()) continue;
    const Step& step = actor.second.steps.front();
    if (Due(step)) seconds = std::max(seconds, step.seconds);
    if (first == nullptr || place(actor) < place(*first)) first = &actor;
  }
  return Words(first->first, first->second.steps.front());
}

void Order::CheckPatience() {
  if (!following()) return;
  const absl::Duration now = listener_.Now();
  if (now < next_check_) return;
  next_check_ = now + kCheckPeriod;
  uint64_t seconds = 0;
  const std::string awaited = Awaited(seconds);
  if (listener_.AnyDivergence()) {
    steps_left_ = 0;
  } else if (now - last_tick_ > Patience(seconds)) {
    Diverge(absl::StrCat("in the recording, ", awaited, " (after ", clock_,
                         " posts and reads of that process); in this run, that "
                         "did not happen within ",
                         absl::FormatDuration(Patience(seconds))));
  }
}

void Order::Diverge(absl::string_view how) {
  steps_left_ = 0;
  listener_.OnDivergence(how);
}

}  // namespace fisim::choice
