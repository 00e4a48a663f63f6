// Threads of control that run one at a time, and hand over explicitly.
//
// Both kinds have a stack, thread-local storage and a pthread_t of their own,
// so the code on them cannot tell which it has.
#ifndef SIM_DECIDE_SCHEDULE_CONTEXT_H_
#define SIM_DECIDE_SCHEDULE_CONTEXT_H_

#include <pthread.h>
#include <sys/types.h>

#include <cstdint>
#include <memory>

namespace fisim::schedule {

enum class ContextKind : uint8_t {
  // Switches without a system call. It borrows the stack and the thread-local
  // storage of a parked thread, and runs on the thread that made it.
  kFiber,
  // An OS thread that runs only while it holds the baton. Sanitizers and
  // debuggers see ordinary threads, and need to be told of no switch.
  kBaton,
};

// kFiber where the processor allows it and no sanitizer is linked in.
ContextKind FastestContextKind();

class Context {
 public:
  // Returns the context to go on with once this one has ended.
  using Main = Context& (*)(void* argument);

  // The calling thread, as a context to leave and come back to.
  static std::unique_ptr<Context> OfThisThread(ContextKind kind);
  // A context that calls `main` when it is first switched to.
  static std::unique_ptr<Context> Create(ContextKind kind, Main main,
                                         void* argument);

  // Not for the running context. Nothing on a suspended one is unwound.
  virtual ~Context() = default;

  // What pthread_self gives on it. After Disown the handle stays fit for
  // pthread_join, even once the context is gone.
  virtual pthread_t thread() const = 0;
  virtual void Disown() = 0;
  // The OS thread that runs it; for the running context only.
  virtual pid_t carrier() const = 0;

  // For the running context only; `next` is of the same kind.
  virtual void SwitchTo(Context& next) = 0;
};

}  // namespace fisim::schedule

#endif  // SIM_DECIDE_SCHEDULE_CONTEXT_H_
