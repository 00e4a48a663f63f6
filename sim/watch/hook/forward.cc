// Turns an Operation back into the call that it came from.

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <rdma/fi_trigger.h>

#include <algorithm>

#include "absl/container/inlined_vector.h"
#include "sim/watch/hook/endpoint.h"

namespace fisim::hook {
namespace {

using api::Call;
using api::Operation;

// The arguments of the calls that take one buffer.
struct Single {
  explicit Single(const api::Buffers& buffers) {
    if (buffers.iov.size() != 1) return;
    data = buffers.iov[0].iov_base;
    bytes = buffers.iov[0].iov_len;
    desc = buffers.desc != nullptr ? buffers.desc[0] : nullptr;
  }

  void* data = nullptr;
  size_t bytes = 0;
  void* desc = nullptr;
};

ssize_t ForwardMessage(fid_ep* ep, const Operation& op) {
  const auto [data, bytes, desc] = Single(op.local);
  const fi_msg msg{op.local.iov.data(), op.local.desc,
                   op.local.iov.size(), op.peer,
                   op.context,          op.data};
  switch (op.call) {
    case Call::kSend:
      return fi_send(ep, data, bytes, desc, op.peer, op.context);
    case Call::kSendv:
      return fi_sendv(ep, msg.msg_iov, msg.desc, msg.iov_count, op.peer,
                      op.context);
    case Call::kSendmsg:
      return fi_sendmsg(ep, &msg, op.flags);
    case Call::kInject:
      return fi_inject(ep, data, bytes, op.peer);
    case Call::kSenddata:
      return fi_senddata(ep, data, bytes, desc, op.data, op.peer, op.context);
    case Call::kInjectdata:
      return fi_injectdata(ep, data, bytes, op.data, op.peer);
    case Call::kRecv:
      return fi_recv(ep, data, bytes, desc, op.peer, op.context);
    case Call::kRecvv:
      return fi_recvv(ep, msg.msg_iov, msg.desc, msg.iov_count, op.peer,
                      op.context);
    default:
      return fi_recvmsg(ep, &msg, op.flags);
  }
}

ssize_t ForwardTagged(fid_ep* ep, const Operation& op) {
  const auto [data, bytes, desc] = Single(op.local);
  const fi_msg_tagged msg{op.local.iov.data(),
                          op.local.desc,
                          op.local.iov.size(),
                          op.peer,
                          op.tag,
                          op.ignore,
                          op.context,
                          op.data};
  switch (op.call) {
    case Call::kTsend:
      return fi_tsend(ep, data, bytes, desc, op.peer, op.tag, op.context);
    case Call::kTsendv:
      return fi_tsendv(ep, msg.msg_iov, msg.desc, msg.iov_count, op.peer,
                       op.tag, op.context);
    case Call::kTsendmsg:
      return fi_tsendmsg(ep, &msg, op.flags);
    case Call::kTinject:
      return fi_tinject(ep, data, bytes, op.peer, op.tag);
    case Call::kTsenddata:
      return fi_tsenddata(ep, data, bytes, desc, op.data, op.peer, op.tag,
                          op.context);
    case Call::kTinjectdata:
      return fi_tinjectdata(ep, data, bytes, op.data, op.peer, op.tag);
    case Call::kTrecv:
      return fi_trecv(ep, data, bytes, desc, op.peer, op.tag, op.ignore,
                      op.context);
    case Call::kTrecvv:
      return fi_trecvv(ep, msg.msg_iov, msg.desc, msg.iov_count, op.peer,
                       op.tag, op.ignore, op.context);
    default:
      return fi_trecvmsg(ep, &msg, op.flags);
  }
}

fi_rma_iov FirstTarget(const Operation& op) {
  return op.remote.empty() ? fi_rma_iov{} : op.remote[0];
}

ssize_t ForwardRma(fid_ep* ep, const Operation& op) {
  const auto [data, bytes, desc] = Single(op.local);
  const auto [address, length, key] = FirstTarget(op);
  const fi_msg_rma msg{
      op.local.iov.data(), op.local.desc,    op.local.iov.size(), op.peer,
      op.remote.data(),    op.remote.size(), op.context,          op.data};
  switch (op.call) {
    case Call::kRead:
      return fi_read(ep, data, bytes, desc, op.peer, address, key, op.context);
    case Call::kReadv:
      return fi_readv(ep, msg.msg_iov, msg.desc, msg.iov_count, op.peer,
                      address, key, op.context);
    case Call::kReadmsg:
      return fi_readmsg(ep, &msg, op.flags);
    case Call::kWrite:
      return fi_write(ep, data, bytes, desc, op.peer, address, key, op.context);
    case Call::kWritev:
      return fi_writev(ep, msg.msg_iov, msg.desc, msg.iov_count, op.peer,
                       address, key, op.context);
    case Call::kWritemsg:
      return fi_writemsg(ep, &msg, op.flags);
    case Call::kInjectWrite:
      return fi_inject_write(ep, data, bytes, op.peer, address, key);
    case Call::kWritedata:
      return fi_writedata(ep, data, bytes, desc, op.data, op.peer, address, key,
                          op.context);
    default:
      return fi_inject_writedata(ep, data, bytes, op.data, op.peer, address,
                                 key);
  }
}

// An atomic's buffers, counted in elements again.
struct Elements {
  Elements(const api::Buffers& buffers, size_t element_bytes)
      : one(buffers), desc(buffers.desc) {
    for (const iovec& each : buffers.iov) {
      iov.push_back({each.iov_base, each.iov_len / element_bytes});
    }
  }

  Single one;
  void** desc;
  absl::InlinedVector<fi_ioc, 2> iov;
};

ssize_t ForwardAtomic(fid_ep* ep, const Operation& op) {
  const fi_datatype type = op.atomic->datatype;
  const fi_op what = op.atomic->op;
  const size_t element_bytes = std::max<size_t>(api::SizeOf(type), 1);
  const Elements operand(op.local, element_bytes);
  const Elements compare(op.atomic->compare, element_bytes);
  Elements result(op.atomic->result, element_bytes);
  absl::InlinedVector<fi_rma_ioc, 2> targets;
  for (const fi_rma_iov& each : op.remote) {
    targets.push_back({each.addr, each.len / element_bytes, each.key});
  }
  const auto [data, bytes, desc] = operand.one;
  const size_t count = bytes / element_bytes;
  const auto [address, length, key] = FirstTarget(op);
  const fi_msg_atomic msg{operand.iov.data(),
                          operand.desc,
                          operand.iov.size(),
                          op.peer,
                          targets.data(),
                          targets.size(),
                          type,
                          what,
                          op.context,
                          op.data};
  switch (op.call) {
    case Call::kAtomic:
      return fi_atomic(ep, data, count, desc, op.peer, address, key, type, what,
                       op.context);
    case Call::kAtomicv:
      return fi_atomicv(ep, msg.msg_iov, msg.desc, msg.iov_count, op.peer,
                        address, key, type, what, op.context);
    case Call::kAtomicmsg:
      return fi_atomicmsg(ep, &msg, op.flags);
    case Call::kInjectAtomic:
      return fi_inject_atomic(ep, data, count, op.peer, address, key, type,
                              what);
    case Call::kFetchAtomic:
      return fi_fetch_atomic(ep, data, count, desc, result.one.data,
                             result.one.desc, op.peer, address, key, type, what,
                             op.context);
    case Call::kFetchAtomicv:
      return fi_fetch_atomicv(ep, msg.msg_iov, msg.desc, msg.iov_count,
                              result.iov.data(), result.desc, result.iov.size(),
                              op.peer, address, key, type, what, op.context);
    case Call::kFetchAtomicmsg:
      return fi_fetch_atomicmsg(ep, &msg, result.iov.data(), result.desc,
                                result.iov.size(), op.flags);
    case Call::kCompareAtomic:
      return fi_compare_atomic(ep, data, count, desc, compare.one.data,
                               compare.one.desc, result.one.data,
                               result.one.desc, op.peer, address, key, type,
                               what, op.context);
    case Call::kCompareAtomicv:
      return fi_compare_atomicv(
          ep, msg.msg_iov, msg.desc, msg.iov_count, compare.iov.data(),
          compare.desc, compare.iov.size(), result.iov.data(), result.desc,
          result.iov.size(), op.peer, address, key, type, what, op.context);
    default:
      return fi_compare_atomicmsg(ep, &msg, compare.iov.data(), compare.desc,
                                  compare.iov.size(), result.iov.data(),
                                  result.desc, result.iov.size(), op.flags);
  }
}

ssize_t ForwardAsIs(fid_ep* ep, const Operation& op) {
  if (api::IsAtomic(op.kind)) return ForwardAtomic(ep, op);
  if (!api::IsMessage(op.kind)) return ForwardRma(ep, op);
  return api::IsTagged(op.kind) ? ForwardTagged(ep, op)
                                : ForwardMessage(ep, op);
}

}  // namespace

ssize_t Forward(fid_ep* endpoint, const Operation& operation) {
  auto* context = static_cast<fi_triggered_context*>(operation.context);
  if ((operation.flags & FI_TRIGGER) == 0 || context == nullptr ||
      context->event_type != FI_TRIGGER_THRESHOLD) {
    return ForwardAsIs(endpoint, operation);
  }
  // Once accepted, a triggered context is the provider's to change.
  fid_cntr*& counter = context->trigger.threshold.cntr;
  fid_cntr* const given = std::exchange(counter, RealOf(counter));
  const ssize_t result = ForwardAsIs(endpoint, operation);
  if (result != 0) counter = given;
  return result;
}

}  // namespace fisim::hook
