// Tasks in the order that they are due, and first come first among equals.
#ifndef SIM_DECIDE_SCHEDULE_TIMER_QUEUE_H_
#define SIM_DECIDE_SCHEDULE_TIMER_QUEUE_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

#include "sim/decide/schedule/task.h"

namespace fisim::schedule {

// A binary heap in which each task knows its place, since most are woken and
// removed before they are due.
class TimerQueue {
 public:
  Nanos next_due_ns() const {
    return heap_.empty() ? kNever : heap_[0]->due_ns;
  }
  Task& front() const { return *heap_[0]; }
  // In an order that is the same in every run.
  std::span<Task* const> tasks() const { return heap_; }

  void Add(Task& task, Nanos due_ns) {
    task.due_ns = due_ns;
    task.timer_order = ++added_;
    heap_.push_back(&task);
    Settle(task, heap_.size() - 1);
  }

  // Does nothing if the task is not here.
  void Remove(Task& task) {
    if (task.due_ns == kNever) return;
    Task& last = *heap_.back();
    heap_.pop_back();
    if (&last != &task) Settle(last, task.timer_index);
    task.due_ns = kNever;
  }

 private:
  static bool Before(const Task& a, const Task& b) {
    return std::tie(a.due_ns, a.timer_order) <
           std::tie(b.due_ns, b.timer_order);
  }

  void Place(Task& task, size_t index) {
    heap_[index] = &task;
    task.timer_index = index;
  }

  // Moves the hole at `index` to where `task` belongs, and fills it.
  void Settle(Task& task, size_t index) {
    while (index > 0 && Before(task, *heap_[(index - 1) / 2])) {
      Place(*heap_[(index - 1) / 2], index);
      index = (index - 1) / 2;
    }
    for (size_t child; (child = 2 * index + 1) < heap_.size(); index = child) {
      if (child + 1 < heap_.size() &&
          Before(*heap_[child + 1], *heap_[child])) {
        ++child;
      }
      if (!Before(*heap_[child], task)) break;
      Place(*heap_[child], index);
    }
    Place(task, index);
  }

  std::vector<Task*> heap_;
  uint64_t added_ = 0;
};

}  // namespace fisim::schedule

#endif  // SIM_DECIDE_SCHEDULE_TIMER_QUEUE_H_
