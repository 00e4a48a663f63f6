#include "sim/api/messages.h"

namespace fisim::api {

AtomicMessage::AtomicMessage(const fi_msg_atomic& message, Elements compare,
                             Elements result)
    : message_(message),
      operand_(Convert({message.msg_iov, message.desc, message.iov_count},
                       operand_iov_)),
      atomic_{message.datatype, message.op, Convert(compare, compare_iov_),
              Convert(result, result_iov_)} {
  if (message.rma_iov == nullptr) return;
  for (const fi_rma_ioc& each :
       std::span(message.rma_iov, message.rma_iov_count)) {
    remote_.push_back(
        {each.addr, BytesOf(each.count, message_.datatype), each.key});
  }
}

Buffers AtomicMessage::Convert(Elements elements, Vector& storage) const {
  if (elements.iov == nullptr) return {};
  for (const fi_ioc& each : std::span(elements.iov, elements.count)) {
    storage.push_back({each.addr, BytesOf(each.count, message_.datatype)});
  }
  return BuffersOf(storage.data(), elements.desc, storage.size());
}

Operation AtomicMessage::ToOperation(uint64_t flags) const {
  return {.flags = flags,
          .local = operand_,
          .peer = message_.addr,
          .context = message_.context,
          .data = message_.data,
          .remote = remote_,
          .atomic = &atomic_};
}

}  // namespace fisim::api
