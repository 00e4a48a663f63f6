// The order in which one process saw things happen. Between separate processes
// that is a matter of timing, which no seed fixes; so a run writes it down, and
// a replay holds events back to match.
//
// Each endpoint, CQ and counter has its own list of steps, so that threads
// which share neither need not interleave as they did. The lists are tied
// together by a clock that counts the process's posts and reads. Empty polls
// and real time do not move it.
#ifndef SIM_DECIDE_CHOICE_ORDER_H_
#define SIM_DECIDE_CHOICE_ORDER_H_

#include <atomic>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "absl/container/node_hash_map.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "sim/decide/choice/steps.h"
#include "sim/util/tape.h"

namespace fisim::choice {

// How far a process has come.
struct Tally {
  uint64_t operations = 0;
  // Whether it has made or taken in a send, RMA, atomic or connection.
  bool transmitted = false;
  // Its steps, but for those that a stuck process may go on taking: refusals,
  // and peeks that find nothing.
  uint64_t moves = 0;

  // In a replay: the posts that it has to make, and whether it has to exit.
  uint64_t recorded_posts = 0;
  uint64_t followed_posts = 0;
  bool must_exit = false;
};

// The milliseconds for which a run has been going, and not stopped. One process
// keeps it for all, so that a step need not ask the kernel.
using RunClock = std::atomic<uint64_t>;

// Not thread safe.
class Order {
 public:
  class Listener {
   public:
    // The run has left its recording, and follows it no further.
    virtual void OnDivergence(absl::string_view how) = 0;
    virtual bool AnyDivergence() const = 0;

   protected:
    ~Listener() = default;
  };

  class Actor {
   private:
    friend class Order;

    absl::string_view name;
    TextId text{};
    uint64_t polls = 0;
    uint64_t polled_at = 0;
    uint64_t refusals = 0;
    uint64_t refused_at = 0;
    // The lines of its recorded steps, and those that come after `next`.
    std::string recorded;
    absl::string_view rest;
    std::optional<Step> next;
  };

  // `prefix` tells this process's actors from those of an earlier process with
  // the same name.
  Order(Listener& listener, const RunClock& now_ms, util::Tape& tape,
        Tally& tally, std::string prefix)
      : listener_(listener),
        now_ms_(now_ms),
        writer_(tape),
        tally_(tally),
        prefix_(std::move(prefix)) {}

  // Takes the steps of `process` from a file of them. Unless those are
  // `exhaustive`, the process may go on where they stop, as if it had been
  // killed there.
  absl::Status Follow(absl::string_view process, const std::string& path,
                      bool exhaustive);
  bool following() const { return steps_left_ > 0; }

  // Whether Note would do nothing.
  bool idle() const { return writer_.full() && !replaying_; }
  Tally& tally() { return tally_; }

  // The result lives as long as the order.
  Actor& ActorNamed(absl::string_view name);
  TextId Define(std::string text) { return writer_.Define(std::move(text)); }
  std::string Spell(std::span<const Phrase> what) const {
    return writer_.Spell(what);
  }

  // The step that `actor` is to take next. Null if it has none left.
  const Step* Next(const Actor& actor) const {
    return following() && actor.next ? &*actor.next : nullptr;
  }
  bool Due(const Step& step) const { return step.clock <= clock_; }
  uint64_t EmptyPolls(const Actor& actor) const {
    return actor.polled_at == clock_ ? actor.polls : 0;
  }

  // A step has been taken. If it is not the next, that is a divergence.
  [[gnu::always_inline]] void Note(Actor& actor, Step::Kind kind,
                                   std::span<const Phrase> what) {
    if (kind == Step::kRefuse && IsEndless(actor)) return;
    const uint64_t now_ms = now_ms_.load(std::memory_order_relaxed);
    if (actor.polled_at == clock_ || now_ms != last_tick_ms_)
      writer_.AddWait(EmptyPolls(actor), (now_ms - last_tick_ms_) / 1000);
    writer_.Add(actor.text, kind, what);
    if (replaying_) [[unlikely]]
      Compare(actor, kind, what);
    if (Step::Ticks(kind)) {
      ++clock_;
      last_tick_ms_ = now_ms;
    }
  }
  void NoteEmptyPoll(Actor& actor) {
    actor.polls = EmptyPolls(actor) + 1;
    actor.polled_at = clock_;
  }

  // For a caller that waits or holds something back: diverges if that has gone
  // on for much longer than it did, or another process has diverged.
  void CheckPatience();

 private:
  static void Advance(Actor& actor);
  // The first step that no actor has taken yet, in words.
  std::string Awaited(uint64_t& seconds) const;
  // Counts a refusal. A retry loop that goes on for long takes no more room.
  bool IsEndless(Actor& actor);
  void Compare(Actor& actor, Step::Kind kind, std::span<const Phrase> what);
  void Diverge(absl::string_view how);

  Listener& listener_;
  const RunClock& now_ms_;
  StepWriter writer_;
  Tally& tally_;
  const std::string prefix_;
  absl::node_hash_map<std::string, Actor> actors_;
  uint64_t clock_ = 0;
  uint64_t last_tick_ms_ = now_ms_;

  bool replaying_ = false;
  bool exhaustive_ = false;
  uint64_t steps_left_ = 0;
  uint64_t next_check_ms_ = 0;
};

}  // namespace fisim::choice

#endif  // SIM_DECIDE_CHOICE_ORDER_H_
