// Owned descriptors and mappings of files in shared memory.
#ifndef SIM_FABRIC_WIRE_SHM_FILE_H_
#define SIM_FABRIC_WIRE_SHM_FILE_H_

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace fisim::wire {

inline constexpr size_t kCacheLineBytes = 64;

struct Unmap {
  size_t bytes = 0;
  void operator()(std::byte* start) const;
};
using Mapping = std::unique_ptr<std::byte, Unmap>;

// An open file or directory.
class File {
 public:
  enum class IfAbsent { kFail, kCreate };

  // PermissionDenied unless `path` is a directory of this user's that no other
  // user can enter.
  static absl::StatusOr<File> OpenPrivateDirectory(const std::string& path);

  File() = default;
  File(File&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  File& operator=(File&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~File();

  int fd() const { return fd_; }

  // For a directory. These keep to the directory that was opened, whatever has
  // happened to its name since.
  absl::StatusOr<File> Open(const std::string& name, IfAbsent if_absent) const;
  std::vector<std::string> List() const;
  void Remove(const std::string& name) const;

  // Sets memory aside for a range, keeping what it holds. Touching a mapped
  // page that was never allocated raises SIGBUS when the file system is full.
  absl::Status Allocate(size_t offset, size_t bytes) const;
  absl::StatusOr<Mapping> Map(size_t offset, size_t bytes) const;

 private:
  explicit File(int fd) : fd_(fd) {}

  int fd_ = -1;
};

// The names in the directory at `path`, or none if it cannot be read.
std::vector<std::string> ListDirectory(const std::string& path);

}  // namespace fisim::wire

#endif  // SIM_FABRIC_WIRE_SHM_FILE_H_
