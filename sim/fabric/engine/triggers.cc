#include "sim/fabric/engine/triggers.h"

#include <utility>

#include "sim/fabric/engine/context.h"
#include "sim/fabric/engine/counter.h"
#include "sim/fabric/engine/pending_completion.h"
#include "sim/fabric/engine/post.h"
#include "sim/fabric/engine/world.h"
#include "sim/fabric/wire/payload.h"

namespace fisim::engine {

StoredOperation::StoredOperation(const api::Operation& operation)
    : operation_(operation),
      remote_(operation.remote.begin(), operation.remote.end()) {
  // fi_trigger(3): the buffers of deferred work are not read until it starts.
  const bool injected =
      (operation.flags & FI_INJECT) != 0 && !operation.deferred &&
      !api::IsReceive(operation.kind) && operation.kind != api::Kind::kRead;
  operation_.local = Store(operation.local, injected);
  operation_.remote = remote_;
  if (const api::Atomic* atomic = operation.atomic) {
    atomic_ = {atomic->datatype, atomic->op, Store(atomic->compare, injected),
               Store(atomic->result, false)};
    operation_.atomic = &atomic_;
  }
}

api::Buffers StoredOperation::Store(const api::Buffers& buffers, bool data) {
  api::Buffers stored = buffers;
  stored.iov = vectors_.emplace_back(buffers.iov.begin(), buffers.iov.end());
  for (iovec& segment : vectors_.back()) {
    if (!data || segment.iov_base == nullptr) continue;
    char* copy = data_.emplace_back(segment.iov_len, '\0').data();
    wire::Copy(copy, {&segment, 0, segment.iov_len});
    segment.iov_base = copy;
  }
  if (buffers.desc != nullptr) {
    stored.desc =
        descriptors_
            .emplace_back(buffers.desc, buffers.desc + buffers.iov.size())
            .data();
  }
  return stored;
}

void Triggers::Add(Work work) {
  Counter& counter = *work.trigger;
  counter.has_had_work = true;
  if (work.counter != nullptr) work.counter->has_had_work = true;
  if (work.context != nullptr) work.context->has_had_work = true;
  waiting_.emplace(std::pair(counter.id, work.threshold), std::move(work));
  OnThreshold(counter);
}

void Triggers::OnThreshold(Counter& counter) {
  counter.next_threshold = UINT64_MAX;
  auto next = waiting_.lower_bound({counter.id, 0});
  for (; next != waiting_.end() && next->first.first == counter.id;
       next = waiting_.erase(next)) {
    if (next->second.threshold > counter.total()) {
      counter.next_threshold = next->second.threshold;
      return;
    }
    due_.push_back(std::move(next->second));
    world_.SettleSoon();
  }
}

bool Triggers::Start(Work& work) {
  if (work.context == nullptr) {
    const uint64_t base =
        work.sets ? 0 : work.counter->value(api::Tally::kSuccesses);
    work.counter->Set(api::Tally::kSuccesses, base + work.value);
    return true;
  }
  const api::Operation& operation = work.operation->get();
  const ssize_t result = Post(*work.context, operation, work);
  if (result == -FI_EAGAIN) return false;
  if (result != 0) {
    Fail(*work.context, operation, &work, static_cast<int>(-result));
  }
  return true;
}

void Triggers::Run() {
  // Work that is refused holds up only the later work of its own endpoint.
  std::vector<const Context*> refusing;
  for (auto work = due_.begin(); work != due_.end();) {
    if (std::ranges::find(refusing, work->context) == refusing.end() &&
        Start(*work)) {
      work = due_.erase(work);
    } else {
      if (refusing.empty() || refusing.back() != work->context) {
        refusing.push_back(work->context);
      }
      ++work;
    }
  }
  if (!due_.empty()) world_.SettleSoon();
}

std::vector<Work> Triggers::RemoveIf(
    absl::FunctionRef<bool(const Work&)> wanted, size_t most) {
  std::vector<Work> removed;
  const auto take = [&](Work& work) {
    if (removed.size() == most || !wanted(work)) return false;
    removed.push_back(std::move(work));
    return true;
  };
  due_.remove_if(take);
  for (auto each = waiting_.begin();
       each != waiting_.end() && removed.size() != most;) {
    each = take(each->second) ? waiting_.erase(each) : std::next(each);
  }
  return removed;
}

bool Triggers::Cancel(absl::FunctionRef<bool(const Work&)> wanted) {
  const std::vector<Work> removed = RemoveIf(wanted);
  for (const Work& work : removed) {
    if (work.context != nullptr)
      world_.NoteSilentEnd(work.operation->get().id.ticket);
  }
  return !removed.empty();
}

void Triggers::Forget(const Counter& counter) {
  if (!counter.has_had_work) return;
  Cancel([&](const Work& work) {
    return work.trigger == &counter || work.counter == &counter;
  });
  const auto forget = [&](const auto& pool) {
    for (auto* started : pool.InUse()) {
      if (started->pending.work_counter == &counter)
        started->pending.work_counter = nullptr;
    }
  };
  forget(world_.transmits);
  forget(world_.receives);
}

void Triggers::ForEach(absl::FunctionRef<void(const Work&)> visit) const {
  for (const Work& work : due_) visit(work);
  for (const auto& [key, work] : waiting_) visit(work);
}

}  // namespace fisim::engine
