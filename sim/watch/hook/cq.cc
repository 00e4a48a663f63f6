#include "sim/watch/hook/cq.h"

#include <cstring>
#include <utility>

#include "absl/time/time.h"
#include "sim/watch/hook/av.h"
#include "sim/watch/hook/domain.h"

namespace fisim::hook {
namespace {

// Tells the entries that a fault made from the provider's own.
constexpr int kInjectedErrno = 0x5117;

bool Ends(const Pending& operation, uint64_t entry_flags, int error) {
  return api::IsLastEntry(operation.call, operation.flags, entry_flags, error);
}

void RestoreContext(const api::Cq& cq, void*& context) {
  context =
      static_cast<Domain&>(cq.domain()).deferred_work().ContextFor(context);
}

}  // namespace

void Cq::HandOver(const api::Completion& completion, Pending* operation,
                  size_t index, void* entries, fi_addr_t* sources) {
  const size_t bytes = api::EntrySize(format());
  std::memcpy(static_cast<char*>(entries) + index * bytes, &completion.entry,
              bytes);
  if (sources != nullptr) sources[index] = completion.source;
  NoteEntry(completion);
  relay().NoteEntryRead();
  if (operation == nullptr) return;
  api::Av* av = operation->account->endpoint->av();
  if (av != nullptr && api::IsReceive(api::KindOf(operation->call))) {
    static_cast<Av*>(av)->NoteSource(completion.source);
  }
  if (Ends(*operation, completion.entry.flags, 0)) {
    relay().ledger().Remove(*operation);
  }
}

ssize_t Cq::Sift(ssize_t result, void* entries, fi_addr_t* sources) {
  error_waits_ = result == -FI_EAVAIL;
  overrun_ |= result == -FI_EOVERRUN;
  if (result <= 0) return result;
  const size_t bytes = api::EntrySize(format());
  ssize_t kept = 0;
  for (ssize_t i = 0; i < result; ++i) {
    api::Completion completion{.source = sources != nullptr ? sources[i]
                                                            : FI_ADDR_NOTAVAIL};
    std::memcpy(&completion.entry, static_cast<char*>(entries) + i * bytes,
                bytes);
    RestoreContext(*this, completion.entry.op_context);
    Pending* operation = relay().ledger().Find(*this, completion.entry);
    if (operation != nullptr) completion.id = operation->id;
    if (operation == nullptr || !operation->fault ||
        !Ends(*operation, completion.entry.flags, 0) ||
        !relay().faults().Holds(*operation->fault, operation->fault_time)) {
      HandOver(completion, operation, kept++, entries, sources);
      continue;
    }
    operation->held = true;
    if (operation->fault->effect != choice::Effect::kDropCompletion) {
      held_.push_back({completion, operation});
    }
  }
  return kept != 0 ? kept : -FI_EAGAIN;
}

ssize_t Cq::ReleaseHeld(void* entries, size_t count, fi_addr_t* sources) {
  size_t released = 0;
  for (auto held = held_.begin(); held != held_.end() && released < count;) {
    const Pending& operation = *held->operation;
    if (relay().faults().Holds(*operation.fault, operation.fault_time)) {
      ++held;
      continue;
    }
    HandOver(held->completion, held->operation, released++, entries, sources);
    held = held_.erase(held);
  }
  return static_cast<ssize_t>(released);
}

ssize_t Cq::Read(void* entries, size_t count, fi_addr_t* sources) {
  if (!failures_.empty()) return -FI_EAVAIL;
  if (const ssize_t released = ReleaseHeld(entries, count, sources)) {
    return released;
  }
  const ssize_t result = CallingBack([&] {
    return sources != nullptr ? fi_cq_readfrom(real(), entries, count, sources)
                              : fi_cq_read(real(), entries, count);
  });
  return Sift(result, entries, sources);
}

ssize_t Cq::WaitAndRead(void* entries, size_t count, fi_addr_t* sources,
                        const void* condition, int timeout_ms) {
  const auto wait = [&](int ms) {
    const ssize_t result = Blocking([&] {
      return sources != nullptr
                 ? fi_cq_sreadfrom(real(), entries, count, sources, condition,
                                   ms)
                 : fi_cq_sread(real(), entries, count, condition, ms);
    });
    return Sift(result, entries, sources);
  };
  const EdgeFaults& faults = relay().faults();
  if (faults.empty()) return wait(timeout_ms);
  // The provider knows nothing of the entries that faults give, so it waits in
  // slices.
  const absl::Duration deadline =
      faults.Now() + (timeout_ms < 0 ? absl::InfiniteDuration()
                                     : absl::Milliseconds(timeout_ms));
  ssize_t result = Read(entries, count, sources);
  while (result == -FI_EAGAIN && !std::exchange(signalled_, false) &&
         faults.Now() < deadline) {
    result = wait(1);
    if (result == -FI_EAGAIN || result == -FI_ETIMEDOUT) {
      result = Read(entries, count, sources);
    }
  }
  return result;
}

ssize_t Cq::ReadError(fi_cq_err_entry& entry, uint64_t flags) {
  if (!failures_.empty()) {
    const api::Failure& failure = failures_.front();
    std::memcpy(&entry, &failure.completion.entry, sizeof(fi_cq_tagged_entry));
    entry.olen = 0;
    entry.err = failure.error;
    entry.prov_errno = kInjectedErrno;
    if (api_version() < FI_VERSION(1, 5)) {
      entry.err_data = nullptr;
    } else if (std::exchange(entry.err_data_size, 0) == 0) {
      entry.err_data = nullptr;
    }
    NoteEntry(failure);
    failures_.pop_front();
    return 1;
  }
  const ssize_t result = fi_cq_readerr(real(), &entry, flags);
  if (result <= 0) return result;
  error_waits_ = false;
  relay().NoteEntryRead();
  RestoreContext(*this, entry.op_context);
  api::Failure failure{.error = entry.err, .excess = entry.olen};
  std::memcpy(&failure.completion.entry, &entry, sizeof(fi_cq_tagged_entry));
  Pending* operation = relay().ledger().Find(*this, failure.completion.entry);
  if (operation != nullptr) failure.completion.id = operation->id;
  NoteEntry(failure);
  if (operation != nullptr && Ends(*operation, entry.flags, entry.err)) {
    relay().ledger().Remove(*operation);
  }
  return result;
}

int Cq::Signal() {
  signalled_ = !relay().faults().empty();
  return fi_cq_signal(real());
}

const char* Cq::ErrorText(int provider_errno, const void* data, char* buffer,
                          size_t bytes) {
  return provider_errno == kInjectedErrno
             ? api::CopyErrorText("a fault that fi_sim injected", buffer, bytes)
             : fi_cq_strerror(real(), provider_errno, data, buffer, bytes);
}

void Cq::Forget(const Account& account) {
  held_.remove_if([&account](const Held& held) {
    return held.operation->account == &account;
  });
}

api::CqState Cq::State() const {
  api::CqState state{.name = name(),
                     .depth = {.size = size()},
                     .overrun = overrun_,
                     .reads = reads()};
  for (const api::Failure& failure : failures_) {
    state.errors.push_back(
        {failure.completion.id, failure.completion.entry.flags, failure.error});
  }
  // What it is would show only by taking it from the application.
  if (error_waits_) state.errors.push_back({.error = FI_EAVAIL});
  return state;
}

}  // namespace fisim::hook
