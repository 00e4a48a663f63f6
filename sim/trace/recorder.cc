#include "sim/trace/recorder.h"

#include <algorithm>

namespace fisim::trace {

void Recorder::Refuse(api::OperationId id, api::Call call, int error) {
  if (count_ >= 2) {
    const Event& latest = events_[(count_ - 1) % kCapacity];
    Event& before = events_[(count_ - 2) % kCapacity];
    if (latest.type == Event::kPost && before.type == Event::kRefuse &&
        before.object == id.endpoint && before.number == id.number &&
        before.call == call && before.error == error) {
      ++before.bytes;
      --count_;
      if (sink_ != nullptr) sink_->OnEvent(before);
      return;
    }
  }
  Record({.type = Event::kRefuse,
          .call = call,
          .error = static_cast<int16_t>(error),
          .object = id.endpoint,
          .number = id.number,
          .bytes = 1});
}

std::vector<Event> Recorder::Recent() const {
  std::vector<Event> recent;
  for (uint64_t i = count_ - std::min<uint64_t>(count_, kCapacity); i < count_;
       ++i) {
    recent.push_back(events_[i % kCapacity]);
  }
  return recent;
}

}  // namespace fisim::trace
