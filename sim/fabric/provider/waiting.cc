#include "sim/fabric/provider/waiting.h"

#include <poll.h>

#include <algorithm>
#include <utility>

#include "sim/fabric/provider/counter.h"
#include "sim/fabric/provider/cq.h"
#include "sim/fabric/provider/eq.h"

namespace fisim::provider {
namespace {

int GetWait(api::Object& queue, fi_wait_obj kind,
            engine::WaitDescriptor& descriptor, void* argument) {
  if (kind != FI_WAIT_FD && kind != FI_WAIT_POLLFD && kind != FI_WAIT_UNSPEC)
    return -FI_ENODATA;
  Backend& backend = BackendOf(queue);
  const int fd = descriptor.Get([&queue] {
    if (api::Watcher* watcher = queue.layer().watcher())
      watcher->OnFirstWake(queue);
  });
  if (fd < 0) return fd;
  // Somebody has to signal it while the application sleeps.
  if (backend.wire.shared() || !backend.faults.empty())
    backend.idler.NeedBackgroundProgress();
  if (kind != FI_WAIT_POLLFD) {
    *static_cast<int*>(argument) = fd;
    return 0;
  }
  auto& list = *static_cast<fi_wait_pollfd*>(argument);
  list.change_index = 1;
  if (std::exchange(list.nfds, 1) == 0) return -FI_ETOOSMALL;
  list.fd[0] = {.fd = fd, .events = POLLIN};
  return 0;
}

int Control(api::Object& queue, fi_wait_obj kind,
            engine::WaitDescriptor& descriptor, int command, void* argument) {
  if (command != FI_GETWAIT && command != FI_GETWAITOBJ) return -FI_ENOSYS;
  if (argument == nullptr) return -FI_EINVAL;
  if (command == FI_GETWAIT) return GetWait(queue, kind, descriptor, argument);
  *static_cast<fi_wait_obj*>(argument) =
      kind == FI_WAIT_UNSPEC ? FI_WAIT_FD : kind;
  return 0;
}

bool HasNews(Waiter& member) {
  return !member.self().closed() && member.Progress(member.poller()) &&
         member.TakeNews();
}

}  // namespace

int CheckWaitObject(fi_wait_obj kind, fid_wait* set) {
  if (kind == FI_WAIT_MUTEX_COND ||
      static_cast<unsigned>(kind) > FI_WAIT_POLLFD)
    return -FI_ENOSYS;
  if (kind != FI_WAIT_SET) return 0;
  api::Object* object = set != nullptr ? api::Object::Find(&set->fid) : nullptr;
  return object != nullptr && !object->closed() &&
                 object->As<WaitSet>() != nullptr
             ? 0
             : -FI_EINVAL;
}

int CheckWaitObject(const api::Domain& domain, fi_wait_obj kind,
                    fid_wait* set) {
  if (!BackendOf(domain).profile.offers_wait_descriptors &&
      (kind == FI_WAIT_FD || kind == FI_WAIT_POLLFD || kind == FI_WAIT_SET)) {
    return -FI_ENOSYS;
  }
  return CheckWaitObject(kind, set);
}

Waiter* Waiter::From(api::Object* object) {
  if (auto* cq = object->As<Cq>()) return cq;
  if (auto* counter = object->As<Counter>()) return counter;
  return object->As<Eq>();
}

void Waiter::StartWaiting() {
  if (seeded_) actor_ = backend_.chooser.Actor(self_.name());
  if (auto* set = static_cast<WaitSet*>(self_.wait_set())) {
    set->Add(*this);
  } else if (CanBlock()) {
    poller().descriptor = &descriptor_;
  }
}

void Waiter::StopWaiting() {
  if (auto* set = static_cast<WaitSet*>(self_.wait_set())) set->Remove(*this);
  poller().descriptor = nullptr;
  descriptor_.Close();
  // A thread that is blocked on it must find out.
  backend_.Announce(poller());
}

int Waiter::ControlWaiting(int command, void* argument) {
  if (!backend_.profile.offers_wait_descriptors &&
      self_.object_class() != api::Class::kEq) {
    return -FI_ENOSYS;
  }
  return Control(self_, self_.wait_object(), descriptor_, command, argument);
}

int Waiter::Trywait() {
  if (self_.wait_object() == FI_WAIT_NONE) return -FI_EINVAL;
  if (HasNews(*this) || self_.closed() || !poller().ready.empty())
    return -FI_EAGAIN;
  const choice::Point point{choice::Site::kTrywaitFails, actor_,
                            api::Call::kTrywait, ++trywaits_};
  if (backend_.Choose(point, 2) != 0) return -FI_EAGAIN;
  if (!CanBlock()) return 0;
  descriptor_.Clear();
  if (backend_.Choose(
          {choice::Site::kSpuriousWake, actor_, point.call, point.ordinal},
          2) != 0) {
    descriptor_.Signal();
  }
  return 0;
}

uint32_t Waiter::Choose(choice::Site site, api::Call call, uint64_t taken,
                        uint32_t n) {
  if (std::exchange(ordinal_, taken + 1) != taken + 1) attempts_ = 0;
  return backend_.Choose({site, actor_, call, ordinal_,
                          site == choice::Site::kEmptyRead ? attempts_ : 0},
                         n);
}

bool Waiter::Withholds(api::Call call, uint64_t taken) {
  if (Choose(choice::Site::kEmptyRead, call, taken, 2) == 0) return false;
  ++attempts_;
  backend_.NoteActivity(poller().rank);
  return true;
}

void WaitSet::Add(Waiter& member) {
  members_.push_back(&member);
  member.poller().descriptor = &descriptor_;
}

int WaitSet::Trywait() {
  // Progress for one member may bring news to another.
  descriptor_.Clear();
  for (size_t i = 0; i < members_.size(); ++i) {
    if (int result = members_[i]->Trywait()) return result;
  }
  return 0;
}

int WaitSet::Wait(int timeout_ms) {
  Backend& backend = BackendOf(*this);
  if (!backend.chooser.calm() && backend.Choose({choice::Site::kSpuriousWake,
                                                 backend.chooser.Actor(name()),
                                                 api::Call::kWait, wakes_ + 1},
                                                2) != 0) {
    ++wakes_;
    return 0;
  }
  const bool news = backend.idler.Await(*this, timeout_ms, [this] {
    bool any = false;
    for (size_t i = 0; i < members_.size(); ++i) any |= HasNews(*members_[i]);
    return any;
  });
  if (!news) return -FI_ETIMEDOUT;
  ++wakes_;
  return 0;
}

int WaitSet::Control(int command, void* argument) {
  return provider::Control(*this, wait_object(), descriptor_, command,
                           argument);
}

int PollSet::Poll(void** contexts, int count) {
  int found = 0;
  for (Waiter* member : members_) {
    if (found < count) {
      if (HasNews(*member)) contexts[found++] = member->self().fid()->context;
    } else if (!member->self().closed()) {
      member->Progress(member->poller());
    }
  }
  if (found == 0) BackendOf(*this).idler.FoundNothing(RankOf(*this), patience_);
  return found;
}

int PollSet::Add(api::Waitable& member, uint64_t /*flags*/) {
  members_.push_back(Waiter::From(&member));
  return 0;
}

int PollSet::Remove(api::Waitable& member, uint64_t /*flags*/) {
  const auto found = std::ranges::find(members_, Waiter::From(&member));
  if (found == members_.end()) return -FI_ENOENT;
  members_.erase(found);
  return 0;
}

}  // namespace fisim::provider
