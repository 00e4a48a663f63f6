// The transfers that an endpoint's helpers post by themselves.
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <sstream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "shim/endpoint_state.h"
#include "sim/api/posted_for.h"
#include "sim/util/mutex.h"

namespace fisim {
namespace shim {

EndpointState::Transfer& EndpointState::NewTransfer(Queue& queue, size_t size,
                                                    Where where) {
  constexpr size_t kSmallest = 64;
  if (size > std::numeric_limits<ptrdiff_t>::max() / 2) {
    rank.run().Fail(where, absl::StrCat("no buffer can hold ", size, " bytes"));
  }
  const int size_class =
      static_cast<int>(std::bit_width(std::max(size, kSmallest) - 1));
  util::Hold lock(mutex);
  Transfer* transfer = idle_transfers_[size_class];
  if (transfer != nullptr) {
    idle_transfers_[size_class] = transfer->next_idle;
  } else {
    transfer = &transfers_.emplace_front();
    lock.unlock();
    transfer->buffer = &NewBuffer(size_t{1} << size_class, 0, where);
    lock.lock();
  }
  Buffer* buffer = transfer->buffer;
  *transfer = {.iov = {buffer->message(), PrefixSize() + size},
               .desc = buffer->desc(),
               .buffer = buffer,
               .queue = &queue,
               .size = size,
               .size_class = size_class};
  in_flight_[transfer] = transfer;
  return *transfer;
}

EndpointState::Queue* EndpointState::QueueOf(void* context) {
  const util::Hold lock(mutex);
  const auto found = in_flight_.find(context);
  return found == in_flight_.end() ? nullptr : found->second->queue;
}

void EndpointState::Finish(Completion& completion) {
  const auto found = in_flight_.find(completion.context);
  if (found == in_flight_.end()) return;
  Transfer& transfer = *found->second;
  in_flight_.erase(found);
  transfer.next_idle =
      std::exchange(idle_transfers_[transfer.size_class], &transfer);
  if (transfer.arrives_at == nullptr ||
      (completion.error != 0 && completion.error != FI_ETRUNC)) {
    return;
  }
  // Only the entry of a receive has a length, and only in some formats.
  const bool has_length =
      transfer.queue == &rx && format > FI_CQ_FORMAT_CONTEXT;
  completion.bytes.assign(
      transfer.arrives_at,
      has_length ? std::min(completion.len, transfer.size) : transfer.size);
}

}  // namespace shim

namespace {

using shim::EndpointState;
using Transfer = EndpointState::Transfer;

// Each call names FI_COMPLETION, and so works under selective completion too.
uint64_t Flags(uint64_t flags, const std::optional<uint64_t>& data) {
  return flags | FI_COMPLETION | (data.has_value() ? FI_REMOTE_CQ_DATA : 0);
}

bool IsTagged(const EndpointState& state, const std::optional<uint64_t>& tag) {
  return tag.has_value() ||
         (state.info->caps & (FI_MSG | FI_TAGGED)) == FI_TAGGED;
}

fi_msg Message(Transfer& transfer, fi_addr_t peer, uint64_t data) {
  return {&transfer.iov, &transfer.desc, 1, peer, &transfer, data};
}

fi_msg_tagged TaggedMessage(Transfer& transfer, fi_addr_t peer, uint64_t tag,
                            uint64_t ignore, uint64_t data) {
  return {&transfer.iov, &transfer.desc, 1, peer, tag, ignore, &transfer, data};
}

fi_msg_rma RmaMessage(Transfer& transfer, const RemoteBuffer& remote,
                      uint64_t data) {
  transfer.iov = {transfer.buffer->data(), transfer.size};
  transfer.remote = {remote.address, transfer.size, remote.key};
  return {&transfer.iov,
          &transfer.desc,
          1,
          remote.peer,
          &transfer.remote,
          1,
          &transfer,
          data};
}

template <typename Message>
void* Submit(EndpointState& state, absl::string_view name,
             ssize_t (*call)(fid_ep*, const Message*, uint64_t),
             const Message& message, uint64_t flags, Where where) {
  auto* queue = static_cast<Transfer*>(message.context)->queue;
  state.Check(
      name,
      state.Post([&] { return call(state.ep, &message, flags); }, queue, where),
      where);
  if (state.rank.run().simulated())
    api::PlaceLastPost(state.ep, where.file, where.line);
  return message.context;
}

void* SubmitRecv(EndpointState& state, const RecvOptions& options, bool tagged,
                 Where where) {
  Transfer& transfer = state.NewTransfer(state.rx, options.size, where);
  transfer.arrives_at = transfer.buffer->data();
  if (!tagged) {
    return Submit(state, "fi_recvmsg", fi_recvmsg,
                  Message(transfer, options.from, 0), FI_COMPLETION, where);
  }
  return Submit(state, "fi_trecvmsg", fi_trecvmsg,
                TaggedMessage(transfer, options.from, options.tag.value_or(0),
                              options.ignore, 0),
                FI_COMPLETION, where);
}

Completion AwaitSuccess(EndpointState& state, absl::string_view what,
                        void* context, Where where) {
  Completion completion =
      state.Await(*static_cast<Transfer*>(context)->queue, context, where);
  if (completion.error == 0) return completion;
  std::ostringstream text;
  text << what << " failed: " << completion;
  state.rank.run().Fail(where, text.str());
}

}  // namespace

void* Endpoint::PostSend(fi_addr_t to, absl::string_view bytes,
                         const SendOptions& options, Where where) {
  Transfer& transfer = state_.NewTransfer(state_.tx, bytes.size(), where);
  bytes.copy(transfer.buffer->data(), bytes.size());
  const uint64_t flags = Flags(options.flags, options.data);
  const uint64_t data = options.data.value_or(0);
  if (!IsTagged(state_, options.tag)) {
    return Submit(state_, "fi_sendmsg", fi_sendmsg, Message(transfer, to, data),
                  flags, where);
  }
  return Submit(state_, "fi_tsendmsg", fi_tsendmsg,
                TaggedMessage(transfer, to, options.tag.value_or(0), 0, data),
                flags, where);
}

void* Endpoint::PostRecv(const RecvOptions& options, Where where) {
  return SubmitRecv(state_, options,
                    options.ignore != 0 || IsTagged(state_, options.tag),
                    where);
}

void* Endpoint::PostWrite(const RemoteBuffer& to, absl::string_view bytes,
                          const WriteOptions& options, Where where) {
  Transfer& transfer = state_.NewTransfer(state_.tx, bytes.size(), where);
  bytes.copy(transfer.buffer->data(), bytes.size());
  return Submit(state_, "fi_writemsg", fi_writemsg,
                RmaMessage(transfer, to, options.data.value_or(0)),
                Flags(options.flags, options.data), where);
}

void* Endpoint::PostRead(const RemoteBuffer& from, size_t size, Where where) {
  Transfer& transfer = state_.NewTransfer(state_.tx, size, where);
  transfer.arrives_at = transfer.buffer->data();
  return Submit(state_, "fi_readmsg", fi_readmsg, RmaMessage(transfer, from, 0),
                FI_COMPLETION, where);
}

void Endpoint::Send(fi_addr_t to, absl::string_view bytes,
                    const SendOptions& options, Where where) {
  AwaitSuccess(state_, "the send", PostSend(to, bytes, options, where), where);
}

Completion Endpoint::Recv(const RecvOptions& options, Where where) {
  return AwaitSuccess(state_, "the receive", PostRecv(options, where), where);
}

void Endpoint::Write(const RemoteBuffer& to, absl::string_view bytes,
                     const WriteOptions& options, Where where) {
  AwaitSuccess(state_, "the write", PostWrite(to, bytes, options, where),
               where);
}

std::string Endpoint::Read(const RemoteBuffer& from, size_t size, Where where) {
  return AwaitSuccess(state_, "the read", PostRead(from, size, where), where)
      .bytes;
}

void Endpoint::ExpectWriteData(int count, Where where) {
  if (!state_.HasMode(FI_RX_CQ_DATA)) return;
  for (int i = 0; i < count; ++i)
    SubmitRecv(state_, {.size = 0}, /*tagged=*/false, where);
}

}  // namespace fisim
