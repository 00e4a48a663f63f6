#include "sim/util/file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"

namespace fisim::util {
namespace {

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

absl::Status Cannot(absl::string_view verb, const std::string& path) {
  const int error = errno;
  return absl::ErrnoToStatus(error, absl::StrCat("cannot ", verb, " ", path));
}

absl::Status TooLong(const std::string& path, size_t max_bytes) {
  return absl::InvalidArgumentError(
      absl::StrCat(path, " is longer than the limit of ", max_bytes, " bytes"));
}

absl::StatusOr<std::string> Read(const std::string& path, size_t max_bytes,
                                 bool text) {
  const File file(fopen(path.c_str(), "re"), fclose);
  struct stat facts = {};
  if (file == nullptr || fstat(fileno(file.get()), &facts) != 0) {
    return Cannot("read", path);
  }
  if (std::cmp_greater(facts.st_size, max_bytes))
    return TooLong(path, max_bytes);
  std::string contents;
  std::array<char, 16384> block;
  while (const size_t n = fread(block.data(), 1, block.size(), file.get())) {
    if (text && std::memchr(block.data(), 0, n) != nullptr) {
      return absl::InvalidArgumentError(
          absl::StrCat(path, " is binary or UTF-16; save it as UTF-8"));
    }
    // A pipe has no size beforehand.
    if (n > max_bytes - contents.size()) return TooLong(path, max_bytes);
    contents.append(block.data(), n);
  }
  if (ferror(file.get()) != 0) return Cannot("read", path);
  return contents;
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const std::string& path,
                                     size_t max_bytes) {
  return Read(path, max_bytes, /*text=*/false);
}

absl::StatusOr<std::string> ReadTextFile(const std::string& path,
                                         size_t max_bytes) {
  return Read(path, max_bytes, /*text=*/true);
}

absl::Status WriteFile(const std::string& path, absl::string_view contents) {
  // A rename would replace a link or a device, such as /dev/stdout.
  struct stat old = {};
  const bool in_place = lstat(path.c_str(), &old) == 0 && !S_ISREG(old.st_mode);
  const std::string draft =
      in_place ? path : absl::StrCat(path, ".", getpid(), ".tmp");
  File file(fopen(draft.c_str(), "we"), fclose);
  if (file == nullptr) return Cannot("write", path);
  if (fwrite(contents.data(), 1, contents.size(), file.get()) ==
          contents.size() &&
      fclose(file.release()) == 0 &&
      (in_place || rename(draft.c_str(), path.c_str()) == 0)) {
    return absl::OkStatus();
  }
  absl::Status status = Cannot("write", path);
  if (!in_place) unlink(draft.c_str());
  return status;
}

}  // namespace fisim::util
