// Reading an endpoint's CQs, and waiting on them.
#include <rdma/fi_errno.h>

#include <algorithm>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "shim/endpoint_state.h"
#include "sim/util/mutex.h"

namespace fisim {
namespace shim {
namespace {

template <typename Entry>
Completion ToCompletion(const Entry& entry) {
  return {.context = entry.op_context,
          .flags = entry.flags,
          .len = entry.len,
          .buf = entry.buf,
          .data = entry.data,
          .tag = entry.tag};
}

}  // namespace

std::optional<Completion> EndpointState::Read(Queue& queue, Where where) {
  RequireOpen(where);
  fi_cq_tagged_entry entry = {};  // Every other format is a beginning of this.
  fi_addr_t source = FI_ADDR_NOTAVAIL;
  ssize_t result = (info->caps & FI_SOURCE) != 0
                       ? fi_cq_readfrom(queue.cq, &entry, 1, &source)
                       : fi_cq_read(queue.cq, &entry, 1);
  if (result == -FI_EAGAIN || result == 0) return std::nullopt;
  std::optional<Completion> completion;
  if (result == -FI_EAVAIL) {
    char details[256];
    fi_cq_err_entry error = {.err_data = details,
                             .err_data_size = sizeof details};
    result = fi_cq_readerr(queue.cq, &error, 0);
    if (result == -FI_EAGAIN || result == 0)
      return std::nullopt;  // Another thread took it.
    Check("fi_cq_readerr", result, where);
    completion = ToCompletion(error);
    completion->error = error.err;
    completion->olen = error.olen;
    completion->prov_errno = error.prov_errno;
    if (error.err_data == details && fabric->api_version >= FI_VERSION(1, 5)) {
      completion->err_data.assign(
          details, std::min(error.err_data_size, sizeof details));
    }
  } else {
    Check("fi_cq_read", result, where);
    completion = ToCompletion(entry);
    completion->source = source;
  }
  if (&queue == &rx && (completion->flags & FI_RMA) == 0) {
    completion->len -= std::min(completion->len, PrefixSize());
  }
  // It may be what another thread of the rank waits for.
  rank.run().Wake(rank.index());
  return completion;
}

void EndpointState::Drain(Queue& queue, Where where) {
  while (std::optional<Completion> completion = Read(queue, where)) {
    const util::Hold lock(mutex);
    queue.entries.push_back(*std::move(completion));
  }
}

std::optional<Completion> EndpointState::Poll(Queue& queue,
                                              std::optional<void*> context,
                                              Where where) {
  const auto wanted = [context](const Completion& completion) {
    return !context.has_value() || completion.context == *context;
  };
  util::Hold lock(mutex);
  const auto kept =
      std::find_if(queue.entries.begin(), queue.entries.end(), wanted);
  if (kept != queue.entries.end()) {
    Completion completion = std::move(*kept);
    queue.entries.erase(kept);
    Finish(completion);
    return completion;
  }
  for (;;) {
    lock.unlock();
    std::optional<Completion> completion = Read(queue, where);
    if (!completion.has_value()) return completion;
    lock.lock();
    if (wanted(*completion)) {
      Finish(*completion);
      return completion;
    }
    queue.entries.push_back(*std::move(completion));
  }
}

Completion EndpointState::Await(Queue& queue, std::optional<void*> context,
                                Where where) {
  std::optional<Completion> completion;
  rank.Await(
      WaitFor(&queue == &tx ? "a transmit completion" : "a receive completion",
              "", where),
      [&] { return (completion = Poll(queue, context, where)).has_value(); },
      queue.cq);
  return *std::move(completion);
}

ssize_t EndpointState::Post(absl::FunctionRef<ssize_t()> call, Queue* queue,
                            Where where) {
  RequireOpen(where);
  ssize_t result = 0;
  rank.Await(
      WaitFor("a post to get past -FI_EAGAIN", "", where),
      [&] {
        result = call();
        if (result != -FI_EAGAIN) return true;
        // The provider may be waiting for room in a CQ.
        if (queue != &rx) Drain(tx, where);
        if (queue != &tx) Drain(rx, where);
        return false;
      },
      queue != nullptr ? queue->cq : tx.cq);
  if (result == 0) rank.run().Wake(rank.index());
  return result;
}

}  // namespace shim

ssize_t Endpoint::Post(absl::FunctionRef<ssize_t()> call, Where where) {
  return state_.Post(call, nullptr, where);
}

Completion Endpoint::Await(void* context, Where where) {
  if (auto* queue = state_.QueueOf(context))
    return state_.Await(*queue, context, where);
  std::optional<Completion> completion;
  state_.rank.Await(shim::WaitFor("a completion", "", where), [&] {
    completion = state_.Poll(state_.tx, context, where);
    if (!completion.has_value())
      completion = state_.Poll(state_.rx, context, where);
    return completion.has_value();
  });
  return *std::move(completion);
}

Completion Endpoint::AwaitTx(Where where) {
  return state_.Await(state_.tx, std::nullopt, where);
}
Completion Endpoint::AwaitRx(Where where) {
  return state_.Await(state_.rx, std::nullopt, where);
}

std::optional<Completion> Endpoint::PollTx(Where where) {
  state_.rank.run().LeaveIfOver();
  return state_.Poll(state_.tx, std::nullopt, where);
}

std::optional<Completion> Endpoint::PollRx(Where where) {
  state_.rank.run().LeaveIfOver();
  return state_.Poll(state_.rx, std::nullopt, where);
}

std::ostream& operator<<(std::ostream& out, const Completion& completion) {
  constexpr size_t kBytesShown = 64;
  char flags[512] = "";
  fi_tostr_r(flags, sizeof flags, &completion.flags, FI_TYPE_CQ_EVENT_FLAGS);
  out << absl::StrFormat("{flags: %s; len: %d", flags, completion.len);
  if ((completion.flags & FI_TAGGED) != 0)
    out << absl::StrFormat("; tag: %#x", completion.tag);
  if ((completion.flags & FI_REMOTE_CQ_DATA) != 0) {
    out << absl::StrFormat("; data: %#x", completion.data);
  }
  if (completion.error != 0) {
    out << absl::StrFormat("; error: %d (%s); olen: %d", completion.error,
                           fi_strerror(completion.error), completion.olen);
  }
  if (!completion.bytes.empty()) {
    out << "; bytes: \""
        << absl::CHexEscape(completion.bytes.substr(0, kBytesShown))
        << (completion.bytes.size() > kBytesShown ? "\"..." : "\"");
  }
  return out << "}";
}

}  // namespace fisim
