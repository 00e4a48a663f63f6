#include "sim/api/recorder.h"

#include <algorithm>

namespace fisim::api {
namespace {

// Several ranks may retry by turns, so a loop's refusal need not be the latest.
constexpr size_t kRefusalsSearched = 64;

bool Concerns(const Event& event, OperationId id) {
  return event.object == id.endpoint && event.number == id.number;
}

}  // namespace

size_t Recorder::AttemptLength(OperationId id) {
  for (size_t back = 0; back < kLongestAttempt && back < count_; ++back) {
    const Event& event = Latest(back);
    if (!Concerns(event, id)) break;
    if (event.type == Event::kPost) return back + 1;
    if (event.type != Event::kFault) break;
  }
  return 0;
}

void Recorder::Refuse(OperationId id, Call call, int error) {
  const size_t attempt = AttemptLength(id);
  const size_t end =
      attempt == 0 ? 0 : std::min<uint64_t>(count_, kRefusalsSearched);
  for (size_t back = attempt; back < end; ++back) {
    Event& earlier = Latest(back);
    if (earlier.object != id.endpoint) continue;
    // The endpoint's previous operation comes before every attempt at this one.
    if (earlier.type == Event::kPost && earlier.number != id.number) break;
    if (earlier.type == Event::kRefuse && earlier.number == id.number &&
        earlier.call == call && earlier.error == error) {
      ++earlier.bytes;
      count_ -= attempt;
      if (sink_ != nullptr) sink_->OnEvent(earlier);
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
  const uint64_t kept = std::min<uint64_t>(count_, kCapacity - kLongestAttempt);
  std::vector<Event> recent;
  recent.reserve(kept);
  for (uint64_t i = count_ - kept; i < count_; ++i) {
    recent.push_back(events_[i % kCapacity]);
  }
  return recent;
}

}  // namespace fisim::api
