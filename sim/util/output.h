// Writing files so that nothing is lost: a file is replaced only by a whole
// one, and only if it is fisim's own.
#ifndef SIM_UTIL_OUTPUT_H_
#define SIM_UTIL_OUTPUT_H_

#include <cstdio>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace fisim::util {

// One kind of file that fisim writes, and how any release's can be told.
struct FileKind {
  absl::string_view name;  // "a recording".
  absl::string_view start;
  absl::string_view mark = "";  // Somewhere in its first lines.
};

bool IsKind(const std::string& path, const FileKind& kind);

// An error unless `path` can be written, and holds nothing or a file of that
// kind.
absl::Status CheckReplaceable(const std::string& path, const FileKind& kind);

// A file that takes the place of `path` once it is whole. A device, a pipe or
// standard output is added to instead.
class Draft {
 public:
  explicit Draft(std::string path);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  // Without a Commit, it leaves `path` as it was.
  ~Draft();

  void Add(absl::string_view text);
  // Gives the first error since the start.
  absl::Status Commit();

 private:
  const std::string path_;
  std::string target_;  // `path_`, with its links followed.
  std::string draft_;   // Empty for a stream.
  FILE* file_;
  absl::Status status_;
};

absl::Status WriteFile(const std::string& path, absl::string_view contents);
// The same, after CheckReplaceable.
absl::Status WriteFile(const std::string& path, absl::string_view contents,
                       const FileKind& kind);

}  // namespace fisim::util

#endif  // SIM_UTIL_OUTPUT_H_
