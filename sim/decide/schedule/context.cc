#include "sim/decide/schedule/context.h"

#include "sim/decide/schedule/fiber.h"
#include "sim/decide/schedule/native.h"

namespace fisim::schedule {
namespace {

class Baton final : public Context {
 public:
  Baton() : thread_(pthread_self()), carrier_(ThisThreadId()) {}

  Baton(Main main, void* argument)
      : main_(main),
        argument_(argument),
        thread_(StartNativeThread(Run, this)) {}

  ~Baton() override {
    if (main_ == nullptr || abandoned_) return;
    if (ended_) {
      baton_.Open();
      FISIM_NATIVE(pthread_join)(thread_, nullptr);
    } else {
      Abandon();
    }
  }

  pthread_t thread() const override { return thread_; }
  void Disown() override { Abandon(); }
  pid_t carrier() const override { return carrier_; }

  void SwitchTo(Context& next) override {
    static_cast<Baton&>(next).baton_.Open();
    AwaitBaton();
  }

 private:
  static void* Run(void* argument) {
    auto& self = *static_cast<Baton*>(argument);
    self.AwaitBaton();
    self.carrier_ = ThisThreadId();
    auto& next = static_cast<Baton&>(self.main_(self.argument_));
    self.ended_ = true;
    self.SwitchTo(next);
    return nullptr;
  }

  // The thread stays. LeakSanitizer then still sees what it points to, and
  // ThreadSanitizer does not mind that nobody joins it.
  void Abandon() {
    abandoned_ = true;
    baton_.Open();
    parked_.Pass();
    MarkUnjoinable(thread_);
  }

  void AwaitBaton() {
    baton_.Pass();
    if (abandoned_) ParkForever(parked_);
  }

  Gate baton_;
  Gate parked_;
  Main main_ = nullptr;
  void* argument_ = nullptr;
  pthread_t thread_;
  pid_t carrier_ = 0;
  bool ended_ = false;
  bool abandoned_ = false;
};

}  // namespace

ContextKind FastestContextKind() {
  // Sanitizers keep a thread's stack bounds and clocks in its thread-local
  // storage, which a fiber resets.
  return FibersAreSupported() && !Sanitized() ? ContextKind::kFiber
                                              : ContextKind::kBaton;
}

std::unique_ptr<Context> Context::OfThisThread(ContextKind kind) {
  if (kind == ContextKind::kFiber) return FiberOfThisThread();
  return std::make_unique<Baton>();
}

std::unique_ptr<Context> Context::Create(ContextKind kind, Main main,
                                         void* argument) {
  if (kind == ContextKind::kFiber) return NewFiber(main, argument);
  return std::make_unique<Baton>(main, argument);
}

}  // namespace fisim::schedule
