// fi_cq(3).
#ifndef SIM_API_CQ_H_
#define SIM_API_CQ_H_

#include <rdma/fi_eq.h>

#include <cstddef>
#include <cstdint>

#include "sim/api/domain.h"
#include "sim/api/fabric.h"
#include "sim/api/layer.h"
#include "sim/api/operation.h"

namespace fisim::api {

// The bytes in one entry. Each format is a prefix of fi_cq_tagged_entry.
constexpr size_t EntrySize(fi_cq_format format) {
  switch (format) {
    case FI_CQ_FORMAT_MSG:
      return sizeof(fi_cq_msg_entry);
    case FI_CQ_FORMAT_DATA:
      return sizeof(fi_cq_data_entry);
    case FI_CQ_FORMAT_TAGGED:
      return sizeof(fi_cq_tagged_entry);
    default:
      return sizeof(fi_cq_entry);
  }
}

// The error text of a CQ or EQ, as fi_cq_strerror and fi_eq_strerror give it.
const char* CopyErrorText(const char* text, char* buffer, size_t bytes);

class Cq : public Waitable {
 public:
  static constexpr Class kClass = Class::kCq;

  Domain& domain() const { return static_cast<Domain&>(*parent()); }
  fi_cq_format format() const { return format_; }
  size_t size() const { return size_; }
  uint64_t reads() const { return reads_; }

  // `sources` may be null.
  virtual ssize_t Read(void* entries, size_t count, fi_addr_t* sources) = 0;
  virtual ssize_t WaitAndRead(void* entries, size_t count, fi_addr_t* sources,
                              const void* condition, int timeout_ms) = 0;
  virtual ssize_t ReadError(fi_cq_err_entry& entry, uint64_t flags) = 0;
  virtual int Signal() = 0;
  virtual const char* ErrorText(int provider_errno, const void* data,
                                char* buffer, size_t bytes) = 0;

  // The error entries that await fi_cq_readerr, cancellations apart, if known.
  virtual size_t unread_errors() const { return 0; }

  // Counts a read, and tells the watcher what it should know of its result.
  ssize_t NoteRead(ssize_t result) {
    if (reads_++ == 0 || (result < 0 && result != -FI_EAGAIN)) [[unlikely]]
      TellOfRead(result);
    return result;
  }

 protected:
  // `attr` holds the format and the size that the backend settled on.
  Cq(Domain& domain, const fi_cq_attr& attr);

  // The backend calls these for each entry that it hands to the application.
  [[gnu::always_inline]] void NoteEntry(const Completion& completion) {
    Record(completion, 0);
    if (Watcher* watcher = layer().watcher()) {
      watcher->OnCompletion(*this, completion);
    }
  }
  void NoteEntry(const Failure& failure);

 private:
  [[gnu::noinline]] void TellOfRead(ssize_t result);
  [[gnu::always_inline]] void Record(const Completion& completion, int error) {
    layer().recorder().Record({.type = Event::kRead,
                               .error = static_cast<int16_t>(error),
                               .object = completion.id.endpoint,
                               .number = completion.id.number,
                               .tag = completion.entry.tag,
                               .bytes = completion.entry.len});
  }

  fi_cq_format format_;
  size_t size_;
  uint64_t reads_ = 0;
};

}  // namespace fisim::api

#endif  // SIM_API_CQ_H_
