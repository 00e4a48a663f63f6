// The result files of a test run: GoogleTest's XML and JSON, and Bazel's
// test.xml.
#ifndef SIM_TOOL_RERUN_RESULTS_H_
#define SIM_TOOL_RERUN_RESULTS_H_

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace fisim::rerun {

struct CaseResult {
  enum Status : uint8_t { kPassed, kFailed, kSkipped };

  std::string name;  // "Suite.Case".
  Status status = kPassed;
  std::string text;  // The failures, or the reason to skip.
  // What the test kit recorded; empty if unknown.
  std::string program;
  std::string faults;
  std::string not_applied;  // A fault a line.
  std::string unusable;     // Why no case can run: the provider is not there.
};

absl::StatusOr<std::vector<CaseResult>> ParseResults(absl::string_view text);

// A file, or each test.xml below a directory such as bazel-testlogs.
absl::StatusOr<std::vector<CaseResult>> ReadResults(
    const std::filesystem::path& path);

}  // namespace fisim::rerun

#endif  // SIM_TOOL_RERUN_RESULTS_H_
