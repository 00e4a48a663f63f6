// Whole files, with errors that name the file and the cause.
#ifndef SIM_UTIL_FILE_H_
#define SIM_UTIL_FILE_H_

#include <cstddef>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace fisim::util {

absl::StatusOr<std::string> ReadFile(const std::string& path, size_t max_bytes);

// The same, but it stops at a NUL byte, and refuses the file.
absl::StatusOr<std::string> ReadTextFile(const std::string& path,
                                         size_t max_bytes);

// A file that is already there is replaced only once the new one is whole.
absl::Status WriteFile(const std::string& path, absl::string_view contents);

}  // namespace fisim::util

#endif  // SIM_UTIL_FILE_H_
