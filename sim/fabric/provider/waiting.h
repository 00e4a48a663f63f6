// fi_poll(3): what CQs, counters and EQs share, and the sets that gather them.
//
// A descriptor becomes readable when there is something to read or progress to
// make, and only fi_trywait clears it.
#ifndef SIM_FABRIC_PROVIDER_WAITING_H_
#define SIM_FABRIC_PROVIDER_WAITING_H_

#include <cstdint>
#include <vector>

#include "sim/api/domain.h"
#include "sim/api/fabric.h"
#include "sim/decide/choice/site.h"
#include "sim/fabric/engine/poller.h"
#include "sim/fabric/provider/backend.h"

namespace fisim::provider {

// 0, or the negative code for a wait object that is not offered.
int CheckWaitObject(fi_wait_obj kind, fid_wait* set);
// The same for a CQ or counter.
int CheckWaitObject(const api::Domain& domain, fi_wait_obj kind, fid_wait* set);

class Waiter {
 public:
  // Null if `object` is no CQ, counter or EQ.
  static Waiter* From(api::Object* object);

  virtual engine::Poller& poller() = 0;
  // Whether there is something to read. A counter says so once for each change.
  virtual bool TakeNews() = 0;

  // Makes progress. False if that has been the end of this object.
  [[gnu::always_inline]] bool Progress(engine::Poller& its_poller,
                                       bool has_news = false) {
    backend_.Progress(its_poller, has_news);
    return !self_.closed();
  }
  // fi_trywait, whether it is called on this or on its set.
  int Trywait();
  api::Waitable& self() const { return self_; }

 protected:
  explicit Waiter(api::Waitable& self)
      : backend_(BackendOf(self)), self_(self) {}
  ~Waiter() = default;

  // From the object's Start and Teardown.
  void StartWaiting();
  void StopWaiting();
  int ControlWaiting(int command, void* argument);
  bool CanBlock() const {
    return self_.wait_object() != FI_WAIT_NONE &&
           self_.wait_object() != FI_WAIT_SET;
  }

  bool seeded() const { return seeded_; }
  // A choice about the next read, after `taken` things have been read.
  [[gnu::noinline]] uint32_t Choose(choice::Site site, api::Call call,
                                    uint64_t taken, uint32_t n);
  // Whether this read is to show nothing yet, though there is something.
  [[gnu::noinline]] bool Withholds(api::Call call, uint64_t taken);

  Backend& backend_;

 private:
  api::Waitable& self_;
  engine::WaitDescriptor descriptor_;
  const bool seeded_ = !backend_.chooser.calm();
  choice::ActorId actor_{};
  uint64_t ordinal_ = 0;
  uint32_t attempts_ = 0;
  uint64_t trywaits_ = 0;
};

class WaitSet final : public api::WaitSet {
 public:
  WaitSet(api::Fabric& fabric, const fi_wait_attr& attr)
      : api::WaitSet(fabric, attr) {}

  void Add(Waiter& member);
  void Remove(Waiter& member) { std::erase(members_, &member); }
  int Trywait();

  int Wait(int timeout_ms) override;
  int Control(int command, void* argument) override;
  void Teardown() override { descriptor_.Close(); }

 private:
  engine::WaitDescriptor descriptor_;
  std::vector<Waiter*> members_;
  uint64_t wakes_ = 0;
};

class PollSet final : public api::PollSet {
 public:
  explicit PollSet(api::Domain& domain) : api::PollSet(domain) {}

  int Poll(void** contexts, int count) override;
  int Add(api::Waitable& member, uint64_t flags) override;
  int Remove(api::Waitable& member, uint64_t flags) override;

 private:
  std::vector<Waiter*> members_;
  engine::Patience patience_;
};

}  // namespace fisim::provider

#endif  // SIM_FABRIC_PROVIDER_WAITING_H_
