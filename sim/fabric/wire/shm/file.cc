#include "sim/fabric/wire/shm/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "absl/strings/str_cat.h"

namespace fisim::wire {
namespace {

std::vector<std::string> ListAt(int base, const char* path) {
  std::vector<std::string> names;
  const int fd = openat(base, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (fd < 0) return names;
  DIR* directory = fdopendir(fd);
  if (directory == nullptr) {
    close(fd);
    return names;
  }
  while (const dirent* entry = readdir(directory)) {
    if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
  }
  closedir(directory);
  return names;
}

absl::Status OpenError(int error, const std::string& name) {
  return absl::ErrnoToStatus(
      error, absl::StrCat("cannot open ", name, " in shared memory"));
}

}  // namespace

void Unmap::operator()(std::byte* start) const { munmap(start, bytes); }

absl::StatusOr<File> File::OpenPrivateDirectory(const std::string& path) {
  File directory(open(path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  struct stat facts = {};
  if (directory.fd_ < 0 || fstat(directory.fd_, &facts) != 0) {
    return OpenError(errno, path);
  }
  if (!S_ISDIR(facts.st_mode) || facts.st_uid != geteuid() ||
      (facts.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    return absl::PermissionDeniedError(
        absl::StrCat(path, " is not a private directory of this user's"));
  }
  return directory;
}

File::~File() {
  if (fd_ >= 0) close(fd_);
}

absl::StatusOr<File> File::Open(const std::string& name,
                                IfAbsent if_absent) const {
  const int create = if_absent == IfAbsent::kCreate ? O_CREAT : 0;
  const int fd =
      openat(fd_, name.c_str(), O_RDWR | O_CLOEXEC | create, S_IRUSR | S_IWUSR);
  if (fd < 0) return OpenError(errno, name);
  return File(fd);
}

std::vector<std::string> File::List() const { return ListAt(fd_, "."); }

void File::Remove(const std::string& name) const {
  unlinkat(fd_, name.c_str(), 0);
}

absl::Status File::Allocate(size_t offset, size_t bytes) const {
  while (fallocate(fd_, 0, static_cast<off_t>(offset),
                   static_cast<off_t>(bytes)) != 0) {
    if (errno == EINTR) continue;
    if (errno == ENOSPC) {
      return absl::ResourceExhaustedError(absl::StrCat(
          "/dev/shm is full: no room for ", bytes,
          " more bytes; free some, or enlarge it (in Docker, --shm-size)"));
    }
    return absl::ErrnoToStatus(errno, "cannot allocate shared memory");
  }
  return absl::OkStatus();
}

absl::StatusOr<Mapping> File::Map(size_t offset, size_t bytes) const {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd_,
                     static_cast<off_t>(offset));
  if (start == MAP_FAILED) {
    return absl::ErrnoToStatus(errno, "cannot map shared memory");
  }
  return Mapping(static_cast<std::byte*>(start), Unmap{bytes});
}

std::vector<std::string> ListDirectory(const std::string& path) {
  return ListAt(AT_FDCWD, path.c_str());
}

}  // namespace fisim::wire
