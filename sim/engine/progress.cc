// Making progress, and waiting when there is none to make.

#include <algorithm>
#include <mutex>
#include <thread>

#include "sim/engine/port.h"
#include "sim/engine/progress_thread.h"
#include "sim/engine/world.h"

namespace fisim::engine {
namespace {

// How soon a killed process is noticed.
constexpr absl::Duration kSweepPeriod = absl::Milliseconds(50);
// An answer from another core comes well within this.
constexpr absl::Duration kSpinTime = absl::Microseconds(25);
// A poller may be watching other things too, so it never sleeps long.
constexpr absl::Duration kShortestNap = absl::Microseconds(50);
constexpr absl::Duration kLongestNap = absl::Milliseconds(2);
// Polls that are further apart have the application's work between them.
constexpr absl::Duration kTightPollGap = absl::Microseconds(3);
constexpr absl::Duration kLongestLinger = absl::Seconds(2);
constexpr absl::Duration kLongestExit = absl::Milliseconds(500);

}  // namespace

void World::LookOutside(const Poller* poller) {
  if (wire.shared()) {
    polling_ = poller;
    wire.Poll();
    polling_ = nullptr;
    // Backwards, since a port that is relieved leaves the list.
    for (size_t i = congested_.size(); i-- != 0;) {
      if (i < congested_.size()) congested_[i]->Flush();
    }
    if (looks_ % kLooksPerPoll == 0) Sweep();
  }
  // The thread of automatic progress stands back from a caller that gets here,
  // so the caller takes its steps.
  if (thread_ != nullptr && poller != background_.get() &&
      !background_->ready.empty()) {
    Drain(*background_);
  }
  // The script may crash the caller, which must not happen under its feet.
  if (HasDeadline() && Now() >= next_change_) unsettled_ = true;
}

void World::Sweep() {
  if (!wire.shared()) return;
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

void World::Sleep(absl::Duration longest) {
  if (left_) return Unlocked([] { std::this_thread::yield(); });
  const absl::Duration now = Now();
  const uint32_t doorbell = wire.Doorbell();
  // A link may have got room before the doorbell was read.
  if (!congested_.empty()) longest = std::min(longest, kShortestNap);
  longest = std::min(longest, next_change_ - now);
  longest = std::clamp(longest, absl::ZeroDuration(), kSweepPeriod);
  ++sleepers_;
  Unlocked([&] { wire.Wait(doorbell, longest); });
  --sleepers_;
  Sweep();
}

void World::Pause() {
  constexpr int kPauses = 50;
  const uint32_t seen = stirs_.load(std::memory_order_relaxed);
  ++pausers_;
  Unlocked([&] {
    for (int i = 0;
         i < kPauses && stirs_.load(std::memory_order_relaxed) == seen; ++i)
      api::Relax();
  });
  --pausers_;
}

void World::Rest(Rank& rank, Patience& patience) {
  // Of the objects that are polled in turn, only one is rested on.
  patience.streak = 0;
  if (std::exchange(patience.rests, rank.rests) != rank.rests) return;
  patience.rests = ++rank.rests;
  if (scheduled()) {
    Unlocked([&] { runtime()->Idle(absl::InfiniteDuration()); });
    return;
  }
  const absl::Duration now = Now();
  if (std::exchange(rank.idle_activity, rank.activity) != rank.activity ||
      now - rank.last_rest > spins_ * kTightPollGap) {
    rank.idle_since = now;
  }
  rank.last_rest = now;
  if (const absl::Duration idle = now - rank.idle_since; idle >= kSpinTime) {
    Sleep(std::clamp(idle, kShortestNap, kLongestNap));
    rank.last_rest = Now();
  }
}

bool World::Await(const api::Object& object, int timeout_ms,
                  absl::FunctionRef<bool()> ready) {
  auto& rank = static_cast<Rank&>(object.rank());
  uint64_t activity = rank.activity;
  if (ready()) return true;
  absl::Duration idle_since = Now();
  const absl::Duration deadline =
      timeout_ms < 0 ? absl::InfiniteDuration()
                     : idle_since + absl::Milliseconds(timeout_ms);
  for (absl::Duration now = idle_since; now < deadline && !object.closed();
       now = Now()) {
    if (std::exchange(activity, rank.activity) != rank.activity) {
      idle_since = now;
    } else if (scheduled()) {
      Unlocked([&] { runtime()->Idle(deadline); });
    } else if (now - idle_since >= kSpinTime) {
      Sleep(deadline - now);
    } else if (concurrent()) {
      Pause();
    }
    if (object.closed()) break;
    ++rank.polls;
    if (ready()) return true;
  }
  return false;
}

void World::NeedBackgroundProgress() {
  if (scheduled() || thread_ != nullptr) return;
  thread_ = std::make_unique<ProgressThread>(*this);
}

void World::ExpectSleep() {
  if (thread_ != nullptr) thread_->Rouse();
}

void World::Finish() {
  std::unique_ptr<ProgressThread> stopped;  // Joined once the lock is released.
  const std::lock_guard hold(*this);
  Linger();
  stopped = std::move(thread_);
}

void World::Leave() {
  // A signal handler may call exit while its own thread is in a call, or asleep
  // in one, so nothing here waits for ever. The next run reclaims what is left.
  const absl::Duration deadline = Now() + kLongestExit;
  while (!try_lock()) {
    if (Now() >= deadline) return;
    std::this_thread::yield();
  }
  unlock();
  Finish();
  const std::lock_guard hold(*this);
  left_ = true;
  const absl::Duration awake_by = Now() + kLongestExit;
  while (sleepers_ != 0) {
    if (Now() >= awake_by) return;
    wire.Interrupt();
    Unlocked([] { std::this_thread::yield(); });
  }
  wire.Leave();
}

void World::Linger() {
  if (congested_.empty()) return;
  const absl::Duration deadline = Now() + kLongestLinger;
  while (!congested_.empty() && Now() < deadline) {
    Sleep(kShortestNap);
    ++looks_;
    LookOutside(nullptr);
  }
}

}  // namespace fisim::engine
