#include "sim/fabric/engine/idler.h"

#include <algorithm>
#include <thread>

#include "sim/fabric/engine/progress_thread.h"
#include "sim/fabric/engine/world.h"

namespace fisim::engine {
namespace {

// Empty polls in a row before a real thread thinks of giving way.
constexpr uint32_t kSpins = 200;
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

Idler::Idler(World& world)
    : spins_(world.scheduled() ? 1 : kSpins), world_(world) {}

Idler::~Idler() = default;

void Idler::Stir() {
  stirs_.store(stirs_.load(std::memory_order_relaxed) + 1,
               std::memory_order_relaxed);
  if (sleepers_ != 0) world_.wire.Interrupt();
}

void Idler::Sleep(absl::Duration longest) {
  if (left_) return world_.Unlocked([] { std::this_thread::yield(); });
  const absl::Duration now = world_.Now();
  const uint32_t doorbell = world_.wire.Doorbell();
  // A link may have got room before the doorbell was read.
  if (world_.congested()) longest = std::min(longest, kShortestNap);
  longest = std::min(longest, world_.next_change() - now);
  longest = std::clamp(longest, absl::ZeroDuration(), World::kSweepPeriod);
  ++sleepers_;
  world_.Unlocked([&] { world_.wire.Wait(doorbell, longest); });
  --sleepers_;
  world_.Sweep();
}

void Idler::Pause() {
  constexpr int kPauses = 50;
  const uint32_t seen = stirs_.load(std::memory_order_relaxed);
  ++pausers_;
  world_.Unlocked([&] {
    for (int i = 0;
         i < kPauses && stirs_.load(std::memory_order_relaxed) == seen; ++i)
      api::Relax();
  });
  --pausers_;
}

void Idler::Rest(Rank& rank, Patience& patience) {
  // Of the objects that are polled in turn, only one is rested on.
  patience.streak = 0;
  if (std::exchange(patience.rests, rank.rests) != rank.rests) return;
  patience.rests = ++rank.rests;
  if (world_.scheduled()) {
    world_.Unlocked([&] { world_.runtime()->Idle(absl::InfiniteDuration()); });
    return;
  }
  const absl::Duration now = world_.Now();
  if (std::exchange(rank.idle_activity, rank.activity) != rank.activity ||
      now - rank.last_rest > spins_ * kTightPollGap) {
    rank.idle_since = now;
  }
  rank.last_rest = now;
  if (const absl::Duration idle = now - rank.idle_since; idle >= kSpinTime) {
    Sleep(std::clamp(idle, kShortestNap, kLongestNap));
    rank.last_rest = world_.Now();
  }
}

bool Idler::Await(const api::Object& object, int timeout_ms,
                  absl::FunctionRef<bool()> ready) {
  auto& rank = static_cast<Rank&>(object.rank());
  uint64_t activity = rank.activity;
  if (ready()) return true;
  absl::Duration idle_since = world_.Now();
  const absl::Duration deadline =
      timeout_ms < 0 ? absl::InfiniteDuration()
                     : idle_since + absl::Milliseconds(timeout_ms);
  for (absl::Duration now = idle_since; now < deadline && !object.closed();
       now = world_.Now()) {
    if (std::exchange(activity, rank.activity) != rank.activity) {
      idle_since = now;
    } else if (world_.scheduled()) {
      world_.Unlocked([&] { world_.runtime()->Idle(deadline); });
    } else if (now - idle_since >= kSpinTime) {
      Sleep(deadline - now);
    } else if (world_.concurrent()) {
      Pause();
    }
    if (object.closed()) break;
    ++rank.polls;
    if (ready()) return true;
  }
  return false;
}

void Idler::NeedBackgroundProgress() {
  if (world_.scheduled() || thread_ != nullptr) return;
  thread_ = std::make_unique<ProgressThread>(world_);
}

void Idler::ExpectSleep() {
  if (thread_ != nullptr) thread_->Rouse();
}

void Idler::Finish() {
  std::unique_ptr<ProgressThread> stopped;  // Joined once the lock is released.
  const util::Hold hold(world_);
  Linger();
  stopped = std::move(thread_);
}

void Idler::Leave() {
  // A signal handler may call exit while its own thread is in a call, or asleep
  // in one, so nothing here waits for ever. The next run reclaims what is left.
  const absl::Duration deadline = world_.Now() + kLongestExit;
  while (!world_.try_lock()) {
    if (world_.Now() >= deadline) return;
    std::this_thread::yield();
  }
  world_.unlock();
  Finish();
  const util::Hold hold(world_);
  left_ = true;
  const absl::Duration awake_by = world_.Now() + kLongestExit;
  while (sleepers_ != 0) {
    if (world_.Now() >= awake_by) return;
    world_.wire.Interrupt();
    world_.Unlocked([] { std::this_thread::yield(); });
  }
  world_.wire.Leave();
}

void Idler::Linger() {
  if (!world_.congested()) return;
  const absl::Duration deadline = world_.Now() + kLongestLinger;
  while (world_.congested() && world_.Now() < deadline) {
    Sleep(kShortestNap);
    world_.Look();
  }
}

}  // namespace fisim::engine
