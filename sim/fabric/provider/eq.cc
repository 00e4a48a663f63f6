#include "sim/fabric/provider/eq.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "sim/api/cq.h"
#include "sim/fabric/provider/error_data.h"

namespace fisim::provider {
namespace {

constexpr size_t kDefaultSize = 1024;

bool IsConnectionEvent(uint32_t type) {
  return type == FI_CONNREQ || type == FI_CONNECTED || type == FI_SHUTDOWN;
}

}  // namespace

ConnectionRequest* ConnectionRequest::Behind(fid_t handle) {
  api::Object* object = Find(handle);
  return object != nullptr && !object->closed()
             ? object->As<ConnectionRequest>()
             : nullptr;
}

Eq::Eq(api::Fabric& fabric, const fi_eq_attr& attr)
    : api::Eq(fabric, attr),
      Waiter(static_cast<api::Waitable&>(*this)),
      poller_(RankOf(*this)),
      size_(attr.size != 0 ? attr.size : kDefaultSize) {}

int Eq::Start() {
  StartWaiting();
  return api::Eq::Start();
}

void Eq::Add(Event event) {
  events_.push_back(std::move(event));
  backend_.Notify(poller_);
}

std::vector<Eq::Event> Eq::Withdraw(const api::Object& source) {
  std::vector<Event> withdrawn;
  events_.remove_if([&](Event& event) {
    if (event.source != &source) return false;
    withdrawn.push_back(std::move(event));
    return true;
  });
  return withdrawn;
}

void Eq::Pop() {
  events_.pop_front();
  ++taken_;
  backend_.NoteActivity(poller_.rank);
}

ssize_t Eq::Give(Event& event, void* buffer, size_t bytes) {
  if (event.source == nullptr) {
    return CopyOut(event.bytes, buffer, bytes) ? static_cast<ssize_t>(bytes)
                                               : -FI_ETOOSMALL;
  }
  if (!IsConnectionEvent(event.type)) {
    if (bytes < sizeof(fi_eq_entry)) return -FI_ETOOSMALL;
    const fi_eq_entry entry{event.source->fid(), event.context, event.data};
    std::memcpy(buffer, &entry, sizeof(entry));
    return sizeof(entry);
  }
  if (bytes < sizeof(fi_eq_cm_entry)) return -FI_ETOOSMALL;
  if (event.info != nullptr && event.info->handle == nullptr) {
    auto request = std::make_unique<ConnectionRequest>(*this, event.request);
    event.info->handle = request->fid();
    layer().Adopt(std::move(request), nullptr);
  }
  auto& entry = *static_cast<fi_eq_cm_entry*>(buffer);
  entry.fid = event.source->fid();
  entry.info = event.info.get();
  const size_t data_bytes = std::min(event.bytes.size(), bytes - sizeof(entry));
  std::memcpy(entry.data, event.bytes.data(), data_bytes);
  return static_cast<ssize_t>(sizeof(entry) + data_bytes);
}

ssize_t Eq::Read(uint32_t& type, void* buffer, size_t bytes,
                 std::optional<int> timeout_ms, uint64_t flags) {
  if (timeout_ms && !CanBlock()) return -FI_ENOSYS;
  const auto ready = [this] { return !Progress(poller_) || !events_.empty(); };
  if (!(timeout_ms ? backend_.idler.Await(*this, *timeout_ms, ready)
                   : ready()) ||
      closed()) {
    if (timeout_ms.value_or(0) == 0)
      backend_.idler.FoundNothing(poller_.rank, poller_.patience);
    return -FI_EAGAIN;
  }
  Event& event = events_.front();
  if (event.error != 0) {
    backend_.idler.FoundNothing(poller_.rank, poller_.patience);
    return -FI_EAVAIL;
  }
  if (!timeout_ms && event.source != nullptr &&
      Withholds(api::Call::kEqRead, taken_)) {
    return -FI_EAGAIN;
  }
  const ssize_t result = Give(event, buffer, bytes);
  if (result < 0) return result;
  type = event.type;
  if ((flags & FI_PEEK) == 0) {
    // The application frees it.
    static_cast<void>(event.info.release());
    Pop();
  }
  return result;
}

ssize_t Eq::ReadError(fi_eq_err_entry& entry, uint64_t flags) {
  if (events_.empty() || events_.front().error == 0) return -FI_EAGAIN;
  const Event& event = events_.front();
  entry.fid = event.source->fid();
  entry.context = event.context;
  entry.data = event.data;
  entry.err = entry.prov_errno = event.error;
  GiveErrorData(event.bytes, api_version(), lent_, entry);
  if ((flags & FI_PEEK) == 0) Pop();
  return sizeof(entry);
}

ssize_t Eq::Write(uint32_t type, const void* buffer, size_t bytes,
                  uint64_t /*flags*/) {
  if (events_.size() >= size_) return -FI_EAGAIN;
  Add({.type = type, .bytes = {static_cast<const char*>(buffer), bytes}});
  return static_cast<ssize_t>(bytes);
}

const char* Eq::ErrorText(int provider_errno, const void* /*data*/,
                          char* buffer, size_t bytes) {
  return api::CopyErrorText(fi_strerror(provider_errno), buffer, bytes);
}

}  // namespace fisim::provider
