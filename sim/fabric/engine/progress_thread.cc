#include "sim/fabric/engine/progress_thread.h"

#include <chrono>
#include <utility>

#include "sim/fabric/engine/world.h"
#include "sim/util/thread.h"

namespace fisim::engine {

ProgressThread::ProgressThread(World& world) : world_(world) {
  thread_ = util::StartDeafThread([this] { Run(); });
}

ProgressThread::~ProgressThread() {
  {
    const util::Hold hold(world_);
    stopping_ = true;
    world_.wire.Interrupt();
  }
  Rouse();
  thread_.join();
}

void ProgressThread::Rouse() {
  const util::Hold hold(mutex_);
  rouse_ = true;
  roused_.notify_one();
}

bool ProgressThread::StandBack() {
  util::Hold hold(mutex_);
  roused_.wait_for(hold, std::chrono::milliseconds(1), [&] {
    mutex_.AssertHeld();
    return rouse_;
  });
  return !std::exchange(rouse_, false);
}

void ProgressThread::Run() {
  const util::Hold hold(world_);
  while (!stopping_) {
    const absl::Duration due = world_.Step();
    const uint64_t looks = world_.looks();
    world_.idler.Sleep(due - world_.Now());
    // While another thread takes packets in, waking for each only slows it.
    for (uint64_t seen = looks; seen != world_.looks() && !stopping_;) {
      world_.Step();
      seen = world_.looks();
      bool undisturbed = false;
      world_.Unlocked([&] { undisturbed = StandBack(); });
      if (!undisturbed) break;
    }
  }
}

}  // namespace fisim::engine
