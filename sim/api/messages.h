// The operations that libfabric's fi_msg structures describe, as the fi_*msg
// calls and deferred work both pass them.
#ifndef SIM_API_MESSAGES_H_
#define SIM_API_MESSAGES_H_

#include <rdma/fi_atomic.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "sim/api/endpoint_ops.h"
#include "sim/api/operation.h"

namespace fisim::api {

// The fields that all of them have.
template <typename Message>
Operation CommonFields(const Message& message, uint64_t flags) {
  return {.flags = flags,
          .local = BuffersOf(message.msg_iov, message.desc, message.iov_count),
          .peer = message.addr,
          .context = message.context,
          .data = message.data};
}

inline Operation OperationOf(const fi_msg& message, uint64_t flags) {
  return CommonFields(message, flags);
}

inline Operation OperationOf(const fi_msg_tagged& message, uint64_t flags) {
  Operation operation = CommonFields(message, flags);
  operation.tag = message.tag;
  operation.ignore = message.ignore;
  return operation;
}

inline Operation OperationOf(const fi_msg_rma& message, uint64_t flags) {
  Operation operation = CommonFields(message, flags);
  if (message.rma_iov != nullptr) {
    operation.remote = {message.rma_iov, message.rma_iov_count};
  }
  return operation;
}

inline size_t BytesOf(size_t elements, fi_datatype datatype) {
  size_t bytes = 0;
  const size_t each = std::max<size_t>(SizeOf(datatype), 1);
  return __builtin_mul_overflow(elements, each, &bytes) ? SIZE_MAX : bytes;
}

// An atomic's vectors, turned from elements into bytes.
class AtomicMessage {
 public:
  struct Elements {
    const fi_ioc* iov = nullptr;
    void** desc = nullptr;
    size_t count = 0;
  };

  AtomicMessage(const fi_msg_atomic& message, Elements compare,
                Elements result);
  AtomicMessage(const AtomicMessage&) = delete;
  AtomicMessage& operator=(const AtomicMessage&) = delete;

  // It points into this object.
  Operation ToOperation(uint64_t flags) const;

 private:
  using Vector = absl::InlinedVector<iovec, 2>;

  Buffers Convert(Elements elements, Vector& storage) const;

  const fi_msg_atomic& message_;
  Vector operand_iov_;
  Vector compare_iov_;
  Vector result_iov_;
  absl::InlinedVector<fi_rma_iov, 2> remote_;
  Buffers operand_;
  Atomic atomic_;
};

}  // namespace fisim::api

#endif  // SIM_API_MESSAGES_H_
