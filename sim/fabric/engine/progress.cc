// How the world makes progress.

#include <ctime>

#include "sim/fabric/engine/port.h"
#include "sim/fabric/engine/world.h"

namespace fisim::engine {

void World::LookOutside(const Poller* poller) {
  if (wire.shared()) {
    polling_ = poller;
    wire.Poll();
    polling_ = nullptr;
    // Backwards, since a port that is relieved leaves the list.
    for (size_t i = congested_.size(); i-- != 0;) {
      if (i < congested_.size()) congested_[i]->outbox.Flush();
    }
    if (looks_ % kLooksPerPoll == 0) Sweep();
  }
  // The thread of automatic progress stands back from a caller that gets here,
  // so the caller takes its steps.
  if (idler.has_thread() && poller != background_.get() &&
      !background_->ready.empty()) {
    Drain(*background_);
  }
  // The script may crash the caller, which must not happen under its feet.
  if (HasDeadline() && Now() >= next_change_) unsettled_ = true;
}

void World::Sweep() {
  // A scheduler knows when a process ends or listens, and has it done then.
  if (!wire.shared() || scheduled()) return;
  // The coarse clock is cheap enough for a poll.
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  const int64_t now_ms = now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
  if (now_ms < next_sweep_ms_) return;
  next_sweep_ms_ = now_ms + absl::ToInt64Milliseconds(kSweepPeriod);
  wire.Sweep();
  // Another process may listen by now where nobody did.
  UnstallAll();
}

void World::Drain(Poller& poller) {
  // Ports that are listed meanwhile wait for the next call.
  const size_t count = poller.ready.size();
  for (size_t i = 0; i < count; ++i) poller.ready[i]->Progress(poller);
  poller.ready.erase(poller.ready.begin(),
                     poller.ready.begin() + static_cast<ptrdiff_t>(count));
}

absl::Duration World::Step() {
  Progress(*background_);
  if (!background_->ready.empty()) return Now();
  return next_change_;
}

}  // namespace fisim::engine
