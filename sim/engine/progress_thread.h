// The one thread of a process that makes progress while the application is
// outside libfabric. It stays out of the way of an application that polls.
#ifndef SIM_ENGINE_PROGRESS_THREAD_H_
#define SIM_ENGINE_PROGRESS_THREAD_H_

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace fisim::engine {

class World;

class ProgressThread {
 public:
  explicit ProgressThread(World& world);
  // The caller does not hold the world's lock.
  ~ProgressThread();

  // The application has stopped polling.
  void Rouse();

 private:
  void Run();
  // False if it was roused.
  bool StandBack();

  World& world_;
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;
  std::condition_variable roused_;
  bool rouse_ = false;
  std::thread thread_;
};

}  // namespace fisim::engine

#endif  // SIM_ENGINE_PROGRESS_THREAD_H_
