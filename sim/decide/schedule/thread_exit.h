// The destructors that a thread runs as it ends. A task runs them itself, while
// it is still under the scheduler.
#ifndef SIM_DECIDE_SCHEDULE_THREAD_EXIT_H_
#define SIM_DECIDE_SCHEDULE_THREAD_EXIT_H_

#include <pthread.h>

#include <vector>

namespace fisim::schedule {

class ThreadExit {
 public:
  using Destructor = void (*)(void*);

  // For every key that the process creates.
  static void NoteKey(pthread_key_t key, Destructor destructor);

  // The rest is for the thread that this belongs to.

  void AddThreadLocal(Destructor destructor, void* object);
  void AddKey(pthread_key_t key);
  bool empty() const { return objects_.empty() && keys_.empty(); }

  void Run();
  // Clears the keys, and destroys nothing.
  void Forget();

 private:
  struct Object {
    Destructor destructor;
    void* address;
  };

  std::vector<Object> objects_;
  std::vector<pthread_key_t> keys_;
};

}  // namespace fisim::schedule

#endif  // SIM_DECIDE_SCHEDULE_THREAD_EXIT_H_
