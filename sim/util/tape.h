// A file of bounded size that any number of processes add records to, each
// through a mapped stretch of its own. So a record costs no system call, and a
// process that is killed loses none.
#ifndef SIM_UTIL_TAPE_H_
#define SIM_UTIL_TAPE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace fisim::util {

// One writer of a tape. Not thread safe.
class Tape {
 public:
  static absl::Status Create(const std::string& path, size_t max_bytes);

  // Hands over each stretch of whole records, with a number for its writer.
  // Returns false if the tape lacks some, or cannot be read.
  static bool Read(
      const std::string& path,
      absl::FunctionRef<void(uint32_t writer, absl::string_view)> take);

  // If there is no tape at `path`, it is full from the start.
  explicit Tape(std::string path);
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;
  ~Tape();

  bool full() const { return head_ == nullptr; }

  // Room for a record of up to `bytes`. Null once the tape or the disk is full.
  char* Reserve(size_t bytes) {
    return static_cast<size_t>(end_ - next_) >= bytes ? next_ : Extend(bytes);
  }
  void Commit(char* end) {
    next_ = end;
    stretch_->used.store(end - reinterpret_cast<char*>(stretch_ + 1),
                         std::memory_order_release);
  }

 private:
  struct Head;
  struct Stretch {
    uint32_t bytes;  // With this header.
    uint32_t writer;
    std::atomic<uint32_t> used;
  };

  char* Extend(size_t bytes);
  void Unmap();

  const std::string path_;
  Head* head_ = nullptr;
  Stretch* stretch_ = nullptr;
  char* next_ = nullptr;
  char* end_ = nullptr;
  uint32_t writer_ = 0;
};

// `bytes` of the file from `offset` on, shared and writable. Their room is set
// aside first, since a write to a hole in a full disk would be fatal. Null,
// with errno, if that fails.
void* MapAllocated(int descriptor, size_t offset, size_t bytes);
void* MapAllocated(const std::string& path, size_t offset, size_t bytes);

}  // namespace fisim::util

#endif  // SIM_UTIL_TAPE_H_
