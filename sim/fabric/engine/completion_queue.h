// The entries that an application has yet to read.
#ifndef SIM_FABRIC_ENGINE_COMPLETION_QUEUE_H_
#define SIM_FABRIC_ENGINE_COMPLETION_QUEUE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>

#include "absl/functional/function_ref.h"
#include "sim/api/operation.h"
#include "sim/fabric/engine/poller.h"
#include "sim/fabric/engine/world.h"

namespace fisim::engine {

class CompletionQueue {
 public:
  CompletionQueue(World& world, Rank& rank, api::ObjectId id, size_t size,
                  FullCq when_full);

  World& world() const { return world_; }

  // Whether posts are to be refused.
  bool Refuses() const { return depth_ >= refuse_at_; }

  // The place for a new entry, for the caller to fill. Null if it is lost.
  api::Completion* Add() {
    if (depth_ >= attention_at_ && !MakeRoom()) [[unlikely]]
      return nullptr;
    ++depth_;
    world_.Notify(poller);
    return &At(tail_++);
  }
  // Lets the newest entry pass up to `count` older ones.
  void MoveAhead(size_t count);
  // With `routine`, the entry is no sign that the run is getting anywhere.
  bool Add(api::Failure failure, bool routine = false);
  void Overrun();
  // Takes out the successes of one endpoint.
  void Discard(api::ObjectId endpoint);

  // The successes that can be read before the next error.
  size_t readable() const {
    return static_cast<size_t>(
        (errors_.empty() ? tail_ : std::max(head_, errors_.front().after)) -
        head_);
  }
  // Takes `count` of them out, and shows each to `visit`.
  template <typename Visit>
  [[gnu::always_inline]] void Take(size_t count, Visit visit) {
    const api::Completion* ring = ring_.get();
    const size_t mask = capacity_ - 1;
    const uint64_t end = head_ + count;
    for (uint64_t position = head_; position != end; ++position)
      visit(ring[position & mask]);
    head_ = end;
    depth_ -= count;
  }
  bool has_error() const { return !errors_.empty(); }
  api::Failure TakeError();
  // An overrun, and the release of a multi-receive buffer, must come last.
  bool CanHastenError() const {
    const api::Failure& oldest = errors_.front().failure;
    return oldest.error != FI_EOVERRUN &&
           (oldest.completion.entry.flags & FI_MULTI_RECV) == 0;
  }
  // Moves the oldest error ahead of every success.
  void HastenError() { errors_.front().after = head_; }

  // For a replay. A success's position counts from the next to be read.
  using Wanted = absl::FunctionRef<bool(const api::Completion&)>;
  const api::Completion& Peek(size_t position) { return At(head_ + position); }
  // Moves the first wanted success from `position` on to there, if there is
  // one.
  bool BringForward(size_t position, Wanted wanted);
  // Moves the first wanted error ahead of every other entry, if there is one.
  bool BringErrorForward(Wanted wanted);

  // Cancellations apart.
  size_t CountErrors() const;
  // Frees the entries of a queue that nothing will add to or read again.
  void Shrink() { ring_.reset(); }
  size_t depth() const { return depth_; }
  uint64_t taken() const { return head_; }
  void Describe(api::CqState& state) const;

  Poller poller;

 private:
  struct Error {
    api::Failure failure;
    uint64_t after;  // This many successes come before it.
  };

  api::Completion& At(uint64_t position) {
    return ring_[position & (capacity_ - 1)];
  }
  // The depth is about to set a record, which may take a longer ring, or be
  // more than the queue's size.
  [[gnu::noinline]] bool MakeRoom();

  World& world_;
  size_t depth_ = 0;
  size_t attention_at_ = 0;
  size_t refuse_at_;
  uint64_t head_ = 0;
  uint64_t tail_ = 0;
  size_t capacity_ = 0;
  std::unique_ptr<api::Completion[]> ring_;
  std::list<Error> errors_;
  size_t high_water_ = 0;
  size_t size_;
  api::ObjectId id_;
  FullCq when_full_;
  bool overrun_ = false;
};

}  // namespace fisim::engine

#endif  // SIM_FABRIC_ENGINE_COMPLETION_QUEUE_H_
