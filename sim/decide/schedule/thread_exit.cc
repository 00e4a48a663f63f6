#include "sim/decide/schedule/thread_exit.h"

#include <algorithm>
#include <climits>
#include <utility>

#include "sim/decide/schedule/native.h"

// Null unless LeakSanitizer is linked in.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" __attribute__((weak)) void __lsan_ignore_object(const void* object);

namespace fisim::schedule {
namespace {

// An entry is written before its key is handed out, and so needs no lock.
ThreadExit::Destructor key_destructors[PTHREAD_KEYS_MAX];

void* TakeValue(pthread_key_t key) {
  void* value = pthread_getspecific(key);
  if (value != nullptr) FISIM_NATIVE(pthread_setspecific)(key, nullptr);
  return value;
}

}  // namespace

void ThreadExit::NoteKey(pthread_key_t key, Destructor destructor) {
  key_destructors[key] = destructor;
}

void ThreadExit::AddThreadLocal(Destructor destructor, void* object) {
  objects_.push_back({destructor, object});
}

void ThreadExit::AddKey(pthread_key_t key) {
  if (std::find(keys_.begin(), keys_.end(), key) == keys_.end()) {
    keys_.push_back(key);
  }
}

void ThreadExit::Run() {
  while (!objects_.empty()) {
    const Object object = objects_.back();
    objects_.pop_back();
    object.destructor(object.address);
  }
  // A destructor may set keys again.
  for (int i = 0; i < PTHREAD_DESTRUCTOR_ITERATIONS && !keys_.empty(); ++i) {
    for (const pthread_key_t key : std::exchange(keys_, {})) {
      void* value = TakeValue(key);
      if (value != nullptr && key_destructors[key] != nullptr) {
        key_destructors[key](value);
      }
    }
  }
  Forget();
}

void ThreadExit::Forget() {
  objects_.clear();
  for (const pthread_key_t key : keys_) {
    // What a crash leaves undestroyed is not the program's leak.
    const void* value = TakeValue(key);
    if (__lsan_ignore_object != nullptr) __lsan_ignore_object(value);
  }
  keys_.clear();
}

}  // namespace fisim::schedule
