// fi_cq_strerror and fi_eq_strerror.
#ifndef SIM_API_ERROR_TEXT_H_
#define SIM_API_ERROR_TEXT_H_

#include <cstddef>

#include "sim/api/call_scope.h"
#include "sim/api/cq.h"

namespace fisim::api {

// The entry in the ops table of a `Queue`, which is Cq or Eq.
template <typename Queue, Call kCall, typename Fid>
const char* ErrorText(Fid* handle, int provider_errno, const void* data,
                      char* buffer, size_t bytes) {
  auto& queue = Self<Queue>(handle);
  const CallScope scope(queue, kCall);
  return scope.Rejects(queue)
             ? CopyErrorText("the queue is closed", buffer, bytes)
             : queue.ErrorText(provider_errno, data, buffer, bytes);
}

}  // namespace fisim::api

#endif  // SIM_API_ERROR_TEXT_H_
