#include "sim/watch/hook/deferred_work.h"

#include <type_traits>

#include "sim/watch/hook/proxy.h"

namespace fisim::hook {

template <typename Op>
Op* DeferredWork::Copy::CopyOf(const fi_deferred_work& request,
                               const Op* given) {
  if (given == nullptr) return nullptr;
  Op& copy = op.emplace<Op>(*given);
  if constexpr (std::is_same_v<Op, fi_op_cntr>) {
    copy.cntr = RealOf(copy.cntr);
  } else {
    copy.ep = RealOf(copy.ep);
    // A provider may find its way from the context back to the request.
    if (copy.msg.context == &request.context) copy.msg.context = &work.context;
  }
  return &copy;
}

void DeferredWork::Copy::Fill(const fi_deferred_work& request) {
  work = request;
  work.triggering_cntr = RealOf(work.triggering_cntr);
  work.completion_cntr = RealOf(work.completion_cntr);
  const auto exchange = [&](auto*& given) { given = CopyOf(request, given); };
  switch (work.op_type) {
    case FI_OP_RECV:
    case FI_OP_SEND:
      return exchange(work.op.msg);
    case FI_OP_TRECV:
    case FI_OP_TSEND:
      return exchange(work.op.tagged);
    case FI_OP_READ:
    case FI_OP_WRITE:
      return exchange(work.op.rma);
    case FI_OP_ATOMIC:
      return exchange(work.op.atomic);
    case FI_OP_FETCH_ATOMIC:
      return exchange(work.op.fetch_atomic);
    case FI_OP_COMPARE_ATOMIC:
      return exchange(work.op.compare_atomic);
    case FI_OP_CNTR_SET:
    case FI_OP_CNTR_ADD:
      return exchange(work.op.cntr);
  }
}

int DeferredWork::Control(fid* real_domain, int command,
                          fi_deferred_work* request) {
  if (request == nullptr) return fi_control(real_domain, command, nullptr);
  if (command == FI_FLUSH_WORK) {
    // Only its counter counts, and the rest may never have been filled in.
    fi_deferred_work like = *request;
    like.triggering_cntr = RealOf(like.triggering_cntr);
    return fi_control(real_domain, command, &like);
  }
  const auto [entry, added] = copies_.try_emplace(request);
  Copy& copy = entry->second;
  if (added || command == FI_QUEUE_WORK) copy.Fill(*request);
  contexts_[&copy.work.context] = &request->context;
  return fi_control(real_domain, command, &copy.work);
}

}  // namespace fisim::hook
