// Reading files, with errors that name the file and the cause.
#ifndef SIM_UTIL_FILE_H_
#define SIM_UTIL_FILE_H_

#include <cstddef>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace fisim::util {

absl::StatusOr<std::string> ReadFile(const std::string& path, size_t max_bytes);

// The same, but it stops at a NUL byte, and refuses the file.
absl::StatusOr<std::string> ReadTextFile(const std::string& path,
                                         size_t max_bytes);

// The same a line at a time, up to the first error that `take` returns. A line
// may end in LF, CR LF or CR, and comes without that.
absl::Status ForEachLine(
    const std::string& path, size_t max_bytes,
    absl::FunctionRef<absl::Status(absl::string_view)> take);

// $TMPDIR if there is one, or else /tmp.
std::string TemporaryDirectory();

// "cannot `verb` `path`", and what errno says.
absl::Status Cannot(absl::string_view verb, const std::string& path);

}  // namespace fisim::util

#endif  // SIM_UTIL_FILE_H_
