#include "sim/fabric/provider/deferred_work.h"

#include <utility>

#include "sim/api/messages.h"
#include "sim/fabric/provider/counter.h"
#include "sim/fabric/provider/endpoint.h"

namespace fisim::provider {
namespace {

using api::Call;
using Elements = api::AtomicMessage::Elements;

int QueueOperation(engine::Work work, fid_ep* handle, Call call,
                   api::Operation operation) {
  api::Object* object =
      handle != nullptr ? api::Object::Find(&handle->fid) : nullptr;
  auto* endpoint =
      object != nullptr && !object->closed() ? object->As<Endpoint>() : nullptr;
  if (endpoint == nullptr ||
      (operation.local.iov.data() == nullptr && !operation.local.iov.empty())) {
    return -FI_EINVAL;
  }
  auto& base = static_cast<Endpoint&>(endpoint->base());
  operation.call = call;
  operation.kind = api::KindOf(call);
  operation.wants_completion = (operation.flags & FI_COMPLETION) != 0;
  operation.flags |= FI_TRIGGER;
  operation.deferred = true;
  return static_cast<int>(api::Submit(
      base, operation, [&] { return base.Defer(std::move(work), operation); }));
}

template <typename Op>
int QueueTransfer(engine::Work work, Call call, const Op& op) {
  return QueueOperation(std::move(work), op.ep, call,
                        api::OperationOf(op.msg, op.flags));
}

template <typename Op>
int QueueAtomic(engine::Work work, Call call, const Op& op, Elements compare,
                Elements result) {
  const api::AtomicMessage message(op.msg, compare, result);
  return QueueOperation(std::move(work), op.ep, call,
                        message.ToOperation(op.flags));
}

template <typename Message>
Elements ElementsOf(const Message& message) {
  return {message.msg_iov, message.desc, message.iov_count};
}

}  // namespace

int QueueWork(api::Domain& domain, fi_deferred_work& request) {
  engine::Work work{.trigger = Counter::Behind(request.triggering_cntr),
                    .threshold = request.threshold,
                    .request = &request,
                    .domain = domain.id(),
                    .counter = Counter::Behind(request.completion_cntr)};
  const auto& op = request.op;
  if (work.trigger == nullptr || op.msg == nullptr ||
      (work.counter == nullptr && request.completion_cntr != nullptr)) {
    return -FI_EINVAL;
  }
  switch (request.op_type) {
    case FI_OP_RECV:
      return QueueTransfer(std::move(work), Call::kRecvmsg, *op.msg);
    case FI_OP_SEND:
      return QueueTransfer(std::move(work), Call::kSendmsg, *op.msg);
    case FI_OP_TRECV:
      return QueueTransfer(std::move(work), Call::kTrecvmsg, *op.tagged);
    case FI_OP_TSEND:
      return QueueTransfer(std::move(work), Call::kTsendmsg, *op.tagged);
    case FI_OP_READ:
      return QueueTransfer(std::move(work), Call::kReadmsg, *op.rma);
    case FI_OP_WRITE:
      return QueueTransfer(std::move(work), Call::kWritemsg, *op.rma);
    case FI_OP_ATOMIC:
      return QueueAtomic(std::move(work), Call::kAtomicmsg, *op.atomic, {}, {});
    case FI_OP_FETCH_ATOMIC:
      return QueueAtomic(std::move(work), Call::kFetchAtomicmsg,
                         *op.fetch_atomic, {},
                         ElementsOf(op.fetch_atomic->fetch));
    case FI_OP_COMPARE_ATOMIC:
      return QueueAtomic(std::move(work), Call::kCompareAtomicmsg,
                         *op.compare_atomic,
                         ElementsOf(op.compare_atomic->compare),
                         ElementsOf(op.compare_atomic->fetch));
    case FI_OP_CNTR_SET:
    case FI_OP_CNTR_ADD:
      work.counter = Counter::Behind(op.cntr->cntr);
      if (work.counter == nullptr || request.completion_cntr != nullptr)
        return -FI_EINVAL;
      work.sets = request.op_type == FI_OP_CNTR_SET;
      work.value = op.cntr->value;
      BackendOf(domain).triggers.Add(std::move(work));
      BackendOf(domain).Settle();
      return 0;
  }
  return -FI_ENOSYS;
}

int CancelWork(api::Domain& domain, const fi_deferred_work* request) {
  if (request == nullptr) return -FI_EINVAL;
  const bool found = BackendOf(domain).triggers.Cancel(
      [&](const engine::Work& work) { return work.request == request; });
  return found ? 0 : -FI_ENOENT;
}

int FlushWork(api::Domain& domain, const fi_deferred_work* like) {
  const engine::Counter* trigger =
      like != nullptr ? Counter::Behind(like->triggering_cntr) : nullptr;
  BackendOf(domain).triggers.Cancel([&](const engine::Work& work) {
    return work.domain == domain.id() &&
           (trigger == nullptr || work.trigger == trigger);
  });
  return 0;
}

}  // namespace fisim::provider
