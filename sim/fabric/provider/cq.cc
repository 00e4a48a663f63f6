#include "sim/fabric/provider/cq.h"

#include <algorithm>
#include <cstring>

#include "sim/fabric/provider/error_data.h"

namespace fisim::provider {
namespace {

using choice::Site;

// An error entry as it is from release 1.20 on.
struct ErrorEntryWithSource {
  fi_cq_tagged_entry tagged;
  size_t olen;
  int err;
  int prov_errno;
  void* err_data;
  size_t err_data_size;
  fi_addr_t src_addr;
};

}  // namespace

api::Opened<api::Cq> Cq::Open(api::Domain& domain, fi_cq_attr attr) {
  if (static_cast<unsigned>(attr.format) > FI_CQ_FORMAT_TAGGED ||
      static_cast<unsigned>(attr.wait_cond) > FI_CQ_COND_THRESHOLD ||
      (attr.flags & ~FI_AFFINITY) != 0) {
    return -FI_EINVAL;
  }
  if (int error = CheckWaitObject(domain, attr.wait_obj, attr.wait_set))
    return error;
  if (attr.format == FI_CQ_FORMAT_UNSPEC) attr.format = FI_CQ_FORMAT_CONTEXT;
  if (attr.size == 0) attr.size = BackendOf(domain).profile.cq_size;
  return std::make_unique<Cq>(domain, attr);
}

Cq::Cq(api::Domain& domain, const fi_cq_attr& attr)
    : api::Cq(domain, attr), Waiter(static_cast<api::Waitable&>(*this)) {}

int Cq::Start() {
  FullCq when_full = backend_.profile.full_cq;
  if (when_full == FullCq::kRefusePosts &&
      domain().attributes().resource_mgmt == FI_RM_DISABLED) {
    when_full = FullCq::kOverrun;
  }
  queue_.emplace(backend_, RankOf(*this), id(), size(), when_full);
  StartWaiting();
  return api::Cq::Start();
}

void Cq::Teardown() {
  StopWaiting();
  if (holders() == 0) queue_->Shrink();
}

api::CqState Cq::Describe() const {
  api::CqState state{.name = name(), .reads = reads()};
  queue_->Describe(state);
  return state;
}

template <size_t kEntryBytes>
[[gnu::always_inline]] inline void Cq::Copy(void* entries, size_t count) {
  auto* next = static_cast<char*>(entries);
  queue_->Take(
      count, [&](const api::Completion& completion) __attribute__((
                 always_inline)) {
        // A word at a time, as they were written: wider loads would stall.
        const auto* words = reinterpret_cast<const char*>(&completion.entry);
#pragma GCC unroll 6
        for (size_t i = 0; i < kEntryBytes / sizeof(uint64_t); ++i) {
          std::memcpy(next + i * sizeof(uint64_t), words + i * sizeof(uint64_t),
                      sizeof(uint64_t));
        }
        next += kEntryBytes;
        NoteEntry(completion);
      });
}

void Cq::CopySources(fi_addr_t* sources, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const api::Completion& completion = queue_->Peek(i);
    sources[i] = completion.source;
    if (backend_.profile.quirks.source_always_zero &&
        (completion.entry.flags & FI_RECV) != 0) {
      backend_.NoteQuirk(completion.id.endpoint, "source_always_zero");
      sources[i] = 0;
    }
  }
}

[[gnu::always_inline]] inline ssize_t Cq::Give(void* entries, size_t count,
                                               fi_addr_t* sources) {
  engine::CompletionQueue& queue = *queue_;
  if (backend_.sequencer != nullptr) [[unlikely]]
    backend_.sequencer->NoteRead(*this, queue, count);
  if (sources != nullptr) CopySources(sources, count);
  switch (format()) {
    case FI_CQ_FORMAT_TAGGED:
      Copy<sizeof(fi_cq_tagged_entry)>(entries, count);
      break;
    case FI_CQ_FORMAT_DATA:
      Copy<sizeof(fi_cq_data_entry)>(entries, count);
      break;
    case FI_CQ_FORMAT_MSG:
      Copy<sizeof(fi_cq_msg_entry)>(entries, count);
      break;
    default:
      Copy<sizeof(fi_cq_entry)>(entries, count);
  }
  if (count != 0) {
    backend_.NoteActivity(queue.poller.rank);
  } else {
    backend_.idler.FoundNothing(queue.poller.rank, queue.poller.patience);
  }
  return static_cast<ssize_t>(count);
}

bool Cq::ErrorComesFirst() {
  engine::CompletionQueue& queue = *queue_;
  if (queue.readable() != 0 && queue.CanHastenError() &&
      (backend_.profile.errors_first ||
       Choose(Site::kErrorsFirst, api::Call::kCqRead, queue.taken(), 2) != 0)) {
    queue.HastenError();
  }
  return queue.readable() == 0;
}

[[gnu::always_inline]] inline ssize_t Cq::Take(void* entries, size_t count,
                                               fi_addr_t* sources) {
  engine::CompletionQueue& queue = *queue_;
  if (queue.has_error()) [[unlikely]] {
    if (ErrorComesFirst()) return -FI_EAVAIL;
    count = std::min(count, queue.readable());
  }
  count = std::min(count, queue.depth());
  if (seeded() && count > 1) {
    const uint32_t fewer = Choose(Site::kShortRead, api::Call::kCqRead,
                                  queue.taken(), static_cast<uint32_t>(count));
    if (fewer != 0) count = fewer;
  }
  return Give(entries, count, sources);
}

[[gnu::always_inline]] inline ssize_t Cq::ReadFreely(void* entries,
                                                     size_t count,
                                                     fi_addr_t* sources) {
  engine::CompletionQueue& queue = *queue_;
  if (!Progress(queue.poller, queue.depth() != 0)) [[unlikely]]
    return -FI_EAGAIN;
  ssize_t result = -FI_EAGAIN;
  if (queue.depth() != 0) {
    if (seeded() && count != 0 && !queue.has_error() &&
        Withholds(api::Call::kCqRead, queue.taken())) {
      return -FI_EAGAIN;
    }
    result = Take(entries, count, sources);
  }
  // A program that never fetches an error is as stuck as one with no entry.
  if (result < 0)
    backend_.idler.FoundNothing(queue.poller.rank, queue.poller.patience);
  return result;
}

[[gnu::flatten]] ssize_t Cq::Read(void* entries, size_t count,
                                  fi_addr_t* sources) {
  const ssize_t result =
      backend_.replaying()
          ? ReadInOrder(entries, count, sources, /*polling=*/true)
          : ReadFreely(entries, count, sources);
  if (result == -FI_EAGAIN && count != 0 && backend_.sequencer != nullptr)
    backend_.sequencer->NoteEmptyPoll(*this);
  return result;
}

ssize_t Cq::ReadInOrder(void* entries, size_t count, fi_addr_t* sources,
                        bool polling) {
  if (!Progress(queue_->poller)) return -FI_EAGAIN;
  const ssize_t due =
      count == 0 ? 0 : backend_.sequencer->Arrange(*this, *queue_, polling);
  if (due > 0) return Give(entries, std::min<size_t>(due, count), sources);
  if (!closed()) backend_.idler.FoundNothing(poller().rank, poller().patience);
  return due == 0 ? -FI_EAGAIN : due;
}

ssize_t Cq::WaitAndRead(void* entries, size_t count, fi_addr_t* sources,
                        const void* /*condition*/, int timeout_ms) {
  // A threshold is a hint, which a provider is free to ignore.
  if (!CanBlock()) return -FI_ENOSYS;
  backend_.idler.Await(*this, timeout_ms, [this] {
    if (!Progress(queue_->poller)) return true;
    if (!backend_.replaying()) return TakeNews();
    return backend_.sequencer->Arrange(*this, *queue_, /*polling=*/false) !=
               0 ||
           std::exchange(signalled_, false);
  });
  if (closed()) return -FI_EAGAIN;
  if (backend_.replaying())
    return ReadInOrder(entries, count, sources, /*polling=*/false);
  const ssize_t result =
      queue_->depth() != 0 ? Take(entries, count, sources) : -FI_EAGAIN;
  if (result < 0 && (timeout_ms == 0 || result == -FI_EAVAIL)) {
    backend_.idler.FoundNothing(poller().rank, poller().patience);
  }
  return result;
}

ssize_t Cq::ReadError(fi_cq_err_entry& entry, uint64_t /*flags*/) {
  if (!queue_->has_error()) return -FI_EAGAIN;
  if (backend_.replaying() &&
      backend_.sequencer->Arrange(*this, *queue_, /*polling=*/false) !=
          -FI_EAVAIL) {
    return -FI_EAGAIN;
  }
  const api::Failure failure = queue_->TakeError();
  if (backend_.sequencer != nullptr)
    backend_.sequencer->NoteError(*this, failure);
  const fi_cq_tagged_entry& fields = failure.completion.entry;
  entry.op_context = fields.op_context;
  entry.flags = fields.flags;
  entry.len = fields.len;
  entry.buf = fields.buf;
  entry.data = fields.data;
  entry.tag = fields.tag;
  entry.olen = failure.excess;
  entry.err = entry.prov_errno = failure.error;
  GiveErrorData(failure.data, api_version(), lent_, entry);
  if (api_version() >= FI_VERSION(1, 20)) {
    std::memcpy(reinterpret_cast<char*>(&entry) +
                    offsetof(ErrorEntryWithSource, src_addr),
                &failure.completion.source, sizeof(fi_addr_t));
  }
  if (failure.error != FI_ENOMSG && failure.error != FI_EOVERRUN) {
    backend_.NoteActivity(poller().rank);
  }
  NoteEntry(failure);
  return 1;
}

int Cq::Signal() {
  if (wait_object() == FI_WAIT_NONE) return -FI_ENOSYS;
  signalled_ = true;
  backend_.Notify(poller());
  return 0;
}

const char* Cq::ErrorText(int provider_errno, const void* /*data*/,
                          char* buffer, size_t bytes) {
  return api::CopyErrorText(fi_strerror(provider_errno), buffer, bytes);
}

}  // namespace fisim::provider
