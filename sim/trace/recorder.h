// The flight recorder: the latest events of a run, in bounded memory. It is
// always on, so recording is a few stores.
#ifndef SIM_TRACE_RECORDER_H_
#define SIM_TRACE_RECORDER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "sim/api/call.h"
#include "sim/api/operation.h"

namespace fisim::trace {

// An operation is known by its endpoint (`object`) and its `number` there. At
// the other end it is known by its sender's location (`peer`) and
// `peer_number`.
struct Event {
  enum Type : uint8_t {
    kOpen,
    kClose,
    kListen,      // The endpoint has taken the location in `peer`.
    kPost,        // `peer` is the fi_addr_t that was passed.
    kRefuse,      // The post with this number returned -`error`, `bytes` times.
    kFault,       // `tag` is the RuleId of the rule that befell the operation.
    kUnexpected,  // A message has arrived, and no receive matches it.
    kMatch,       // Receive `number` has met its message.
    kAccess,  // A peer's RMA or atomic was carried out, or denied with `error`.
    kFinish,  // An operation that wanted no entry has ended.
    kRead,    // The application has read the operation's entry.
    kCrash,   // `tag` is the RankId.
  };

  Type type;
  api::Call call;
  int16_t error;  // A positive FI_ errno, or 0.
  api::ObjectId object;
  uint32_t number;
  uint32_t peer_number;
  uint64_t peer;
  uint64_t tag;
  uint64_t bytes;
};

// Sees each event as it is recorded, with the layer's lock held.
class Sink {
 public:
  virtual ~Sink() = default;
  virtual void OnEvent(const Event& event) = 0;
};

// Not thread safe.
class Recorder {
 public:
  static constexpr size_t kCapacity = 2048;

  void Record(const Event& event) {
    Event& slot = events_[count_++ % kCapacity];
    slot = event;
    if (sink_ != nullptr) [[unlikely]]
      sink_->OnEvent(slot);
  }

  // Records that the post just recorded was refused. A retry loop takes two
  // events however long it runs, so that it pushes no history out.
  void Refuse(api::OperationId id, api::Call call, int error);

  void set_sink(Sink* sink) { sink_ = sink; }

  // How many events have been recorded, and the latest of them, oldest first.
  uint64_t count() const { return count_; }
  std::vector<Event> Recent() const;

 private:
  uint64_t count_ = 0;
  Sink* sink_ = nullptr;
  std::unique_ptr<Event[]> events_ =
      std::make_unique_for_overwrite<Event[]>(kCapacity);
};

}  // namespace fisim::trace

#endif  // SIM_TRACE_RECORDER_H_
