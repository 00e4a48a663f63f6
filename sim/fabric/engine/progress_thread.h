// The one thread of a process that makes progress while the application is
// outside libfabric. It stays out of the way of an application that polls.
#ifndef SIM_FABRIC_ENGINE_PROGRESS_THREAD_H_
#define SIM_FABRIC_ENGINE_PROGRESS_THREAD_H_

#include <atomic>
#include <condition_variable>
#include <thread>

#include "sim/util/mutex.h"

namespace fisim::engine {

class World;

class ProgressThread {
 public:
  explicit ProgressThread(World& world);
  ~ProgressThread() ABSL_LOCKS_EXCLUDED(world_);

  // The application has stopped polling.
  void Rouse();

 private:
  void Run();
  // False if it was roused.
  bool StandBack();

  World& world_;
  std::atomic<bool> stopping_ = false;
  util::Mutex mutex_;
  std::condition_variable_any roused_;
  bool rouse_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace fisim::engine

#endif  // SIM_FABRIC_ENGINE_PROGRESS_THREAD_H_
