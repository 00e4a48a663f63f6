// Work that starts when a counter reaches a threshold: fi_trigger(3).
#ifndef SIM_FABRIC_ENGINE_TRIGGERS_H_
#define SIM_FABRIC_ENGINE_TRIGGERS_H_

#include <rdma/fi_rma.h>

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "sim/api/operation.h"

namespace fisim::engine {

class Counter;
class World;
struct Context;

// An operation that outlives the call that described it.
class StoredOperation {
 public:
  explicit StoredOperation(const api::Operation& operation);
  StoredOperation(const StoredOperation&) = delete;
  StoredOperation& operator=(const StoredOperation&) = delete;

  const api::Operation& get() const { return operation_; }

 private:
  // With `data`, what the vector points to is stored as well.
  api::Buffers Store(const api::Buffers& buffers, bool data);

  api::Operation operation_;
  api::Atomic atomic_{};
  std::vector<fi_rma_iov> remote_;
  std::list<std::vector<iovec>> vectors_;
  std::list<std::vector<void*>> descriptors_;
  std::list<std::string> data_;
};

struct Work {
  Counter* trigger = nullptr;
  uint64_t threshold = 0;
  // The fi_deferred_work that it came from, and that work's domain.
  const void* request = nullptr;
  api::ObjectId domain = api::ObjectId::kNone;
  // Either an operation, whose completion `counter` counts if it is set...
  Context* context = nullptr;
  std::unique_ptr<StoredOperation> operation;
  Counter* counter = nullptr;
  // ...or a change to `counter`.
  bool sets = false;
  uint64_t value = 0;
};

class Triggers {
 public:
  explicit Triggers(World& world) : world_(world) {}

  void Add(Work work);
  // Takes out the work that has not started and for which `wanted` is true.
  std::vector<Work> RemoveIf(absl::FunctionRef<bool(const Work&)> wanted,
                             size_t most = SIZE_MAX);
  // The same, and ends it without a word. Returns whether there was any.
  bool Cancel(absl::FunctionRef<bool(const Work&)> wanted);
  // The counter is closing: nothing waits for it, or counts on it, any more.
  void Forget(const Counter& counter);
  void ForEach(absl::FunctionRef<void(const Work&)> visit) const;

  // The counter has reached its next_threshold.
  void OnThreshold(Counter& counter);
  // Starts what is due, in the order of thresholds.
  void Run();

 private:
  // False if it has to be tried again.
  bool Start(Work& work);

  World& world_;
  // By counter and threshold.
  std::multimap<std::pair<api::ObjectId, uint64_t>, Work> waiting_;
  std::list<Work> due_;
};

}  // namespace fisim::engine

#endif  // SIM_FABRIC_ENGINE_TRIGGERS_H_
