#include "sim/util/file.h"

#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"

namespace fisim::util {
namespace {

absl::Status TooLong(const std::string& path, size_t max_bytes) {
  return absl::InvalidArgumentError(
      absl::StrCat(path, " is longer than the limit of ", max_bytes, " bytes"));
}

absl::Status ForEachBlock(
    const std::string& path, size_t max_bytes, bool text,
    absl::FunctionRef<absl::Status(absl::string_view)> take) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(fopen(path.c_str(), "re"),
                                                   fclose);
  struct stat facts = {};
  if (file == nullptr || fstat(fileno(file.get()), &facts) != 0) {
    return Cannot("read", path);
  }
  if (std::cmp_greater(facts.st_size, max_bytes))
    return TooLong(path, max_bytes);
  size_t room = max_bytes;
  std::array<char, 16384> block;
  while (const size_t n = fread(block.data(), 1, block.size(), file.get())) {
    if (text && std::memchr(block.data(), 0, n) != nullptr) {
      return absl::InvalidArgumentError(
          absl::StrCat(path, " is binary or UTF-16; save it as UTF-8"));
    }
    // A pipe has no size beforehand.
    if (n > room) return TooLong(path, max_bytes);
    room -= n;
    if (absl::Status status = take({block.data(), n}); !status.ok())
      return status;
  }
  return ferror(file.get()) != 0 ? Cannot("read", path) : absl::OkStatus();
}

absl::StatusOr<std::string> Read(const std::string& path, size_t max_bytes,
                                 bool text) {
  std::string contents;
  const absl::Status status =
      ForEachBlock(path, max_bytes, text, [&](absl::string_view block) {
        contents.append(block.data(), block.size());
        return absl::OkStatus();
      });
  if (!status.ok()) return status;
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

absl::Status ForEachLine(
    const std::string& path, size_t max_bytes,
    absl::FunctionRef<absl::Status(absl::string_view)> take) {
  std::string line;
  char last_end = '\n';
  const absl::Status status = ForEachBlock(
      path, max_bytes, /*text=*/true, [&](absl::string_view block) {
        const char* begin = block.data();
        for (const char& c : block) {
          if (c != '\n' && c != '\r') continue;
          line.append(begin, &c);
          begin = &c + 1;
          if (std::exchange(last_end, c) == '\r' && c == '\n' && line.empty())
            continue;
          if (absl::Status taken = take(line); !taken.ok()) return taken;
          line.clear();
        }
        line.append(begin, block.end());
        return absl::OkStatus();
      });
  return status.ok() && !line.empty() ? take(line) : status;
}

std::string TemporaryDirectory() {
  std::error_code error;
  const std::filesystem::path temporary =
      std::filesystem::temp_directory_path(error);
  return std::filesystem::absolute(error ? P_tmpdir : temporary, error);
}

absl::Status Cannot(absl::string_view verb, const std::string& path) {
  const int error = errno;
  return absl::ErrnoToStatus(error, absl::StrCat("cannot ", verb, " ", path));
}

}  // namespace fisim::util
