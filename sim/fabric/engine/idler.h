// What a caller does when it has nothing to do: it spins, gives way to another
// task, or sleeps. All but Finish and Leave need the layer's lock, and those
// that wait release it.
#ifndef SIM_FABRIC_ENGINE_IDLER_H_
#define SIM_FABRIC_ENGINE_IDLER_H_

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/time/time.h"
#include "sim/api/object.h"
#include "sim/fabric/engine/poller.h"

namespace fisim::engine {

class ProgressThread;
class World;

class Idler {
 public:
  explicit Idler(World& world);
  ~Idler();

  // A call has found nothing to do. Gives way to other tasks or processes if
  // that keeps happening.
  void FoundNothing(Rank& rank, Patience& patience) {
    if (patience.activity != rank.activity) {
      patience.activity = rank.activity;
      patience.streak = 0;
    } else if (++patience.streak >= spins_) {
      Rest(rank, patience);
    }
  }

  // Calls `ready`, which makes progress, until it says yes or the timeout has
  // passed; negative means never. False also if `object` is closed meanwhile.
  bool Await(const api::Object& object, int timeout_ms,
             absl::FunctionRef<bool()> ready);

  // Sleeps in real time, and wakes early if anything happens.
  void Sleep(absl::Duration longest);
  void WakeSleepers() {
    if ((sleepers_ | pausers_) != 0) [[unlikely]]
      Stir();
  }

  // Things must go on while the application is outside libfabric.
  void NeedBackgroundProgress();
  bool has_thread() const { return thread_ != nullptr; }
  // The application is about to sleep on a descriptor.
  void ExpectSleep();

  // Gives other processes a little time to take in what has not left yet.
  void Linger();
  // Lingers, and stops the thread of automatic progress.
  void Finish() ABSL_LOCKS_EXCLUDED(world_);
  // Finishes, and leaves the job, for a process that exits with objects open.
  void Leave() ABSL_LOCKS_EXCLUDED(world_);

 private:
  [[gnu::noinline]] void Rest(Rank& rank, Patience& patience);
  // As Sleep for a microsecond or so, without a system call.
  void Pause();
  [[gnu::noinline]] void Stir();

  uint32_t sleepers_ = 0;
  uint32_t pausers_ = 0;
  const uint32_t spins_;
  bool left_ = false;
  World& world_;
  std::unique_ptr<ProgressThread> thread_;
  std::atomic<uint32_t> stirs_ = 0;  // What pausing threads watch.
};

}  // namespace fisim::engine

#endif  // SIM_FABRIC_ENGINE_IDLER_H_
