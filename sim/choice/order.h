// The order in which one process saw things happen. Between separate processes
// that is a matter of timing, which no seed fixes; so a run writes it down, and
// a replay holds events back to match.
//
// Each endpoint, CQ and counter has its own list of steps, so that threads
// which share neither need not interleave as they did. The lists are tied
// together by a clock that counts the process's posts and reads. Empty polls
// and real time do not move it.
#ifndef SIM_CHOICE_ORDER_H_
#define SIM_CHOICE_ORDER_H_

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace fisim::choice {

// The steps of each actor, by its name, as a recording holds them.
using Orders = std::map<std::string, std::vector<std::string>>;

struct Step {
  enum Kind : uint8_t {
    kPost,    // An endpoint accepted an operation.
    kRefuse,  // It refused one.
    kTake,    // It took in a peer's message, RMA or atomic.
    kRead,    // A CQ gave out entries, or a counter a new value.
    kEnd,     // The process ended by itself.
  };

  Kind kind;
  std::string what;
  uint64_t clock = 0;    // Before the step.
  uint64_t polls = 0;    // The actor's empty polls since the clock last moved.
  uint64_t seconds = 0;  // Whole ones, since then too.
};

// Not thread safe.
class Order {
 public:
  class Listener {
   public:
    virtual void OnStep(absl::string_view actor, absl::string_view step) = 0;
    // The run has left its recording, and follows it no further.
    virtual void OnDivergence(absl::string_view how) = 0;
    virtual bool AnyDivergence() const = 0;
    virtual absl::Duration Now() const = 0;

   protected:
    ~Listener() = default;
  };

  explicit Order(Listener& listener) : listener_(listener) {}

  // Takes the steps of those actors that belong to `process`.
  absl::Status Follow(absl::string_view process, const Orders& orders);

  // A recording of a process that was killed simply stops, and so does this.
  bool following() const { return steps_left_ > 0; }

  // The step that `actor` is to take next. Null if it has none left.
  const Step* Next(absl::string_view actor);
  bool Due(const Step& step) const { return step.clock <= clock_; }
  uint64_t EmptyPolls(absl::string_view actor);

  // A step has been taken. If it is not the next, that is a divergence.
  void Note(absl::string_view actor, Step::Kind kind, absl::string_view what);
  void NoteEmptyPoll(absl::string_view actor);

  // For a caller that waits or holds something back: diverges if that has gone
  // on for much longer than it did, or another process has diverged.
  void CheckPatience();

 private:
  struct Actor {
    std::deque<Step> steps;
    uint64_t polls = 0;
    uint64_t polled_at = 0;
    uint64_t refusals = 0;
    uint64_t refused_at = 0;
  };

  // The first step that no actor has taken yet, in words.
  std::string Awaited(uint64_t& seconds) const;
  void Compare(absl::string_view name, Actor& actor, const Step& step);
  void Diverge(absl::string_view how);

  Listener& listener_;
  absl::node_hash_map<std::string, Actor> actors_;
  uint64_t steps_left_ = 0;
  uint64_t clock_ = 0;
  absl::Duration last_tick_ = listener_.Now();
  absl::Duration next_check_;
};

}  // namespace fisim::choice

#endif  // SIM_CHOICE_ORDER_H_
