// The directories that a run keeps its files in. Each is held by a lock, so
// that one which `kill -9` has left can be told from one that is in use.
#ifndef SIM_RUN_RUN_DIRECTORY_H_
#define SIM_RUN_RUN_DIRECTORY_H_

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace fisim::run {

// Where a run has the directory that its verdict depends on. Its job needs
// shared memory anyway, and a full TMPDIR then takes nothing from it.
inline constexpr char kRunsRoot[] = "/dev/shm";

inline constexpr char kRunVariable[] = "FI_SIM_RUN_DIR";

class RunDirectory {
 public:
  // First removes those under `root` that are no longer held.
  static absl::StatusOr<std::unique_ptr<RunDirectory>> Make(
      const std::string& root);
  RunDirectory(const RunDirectory&) = delete;
  RunDirectory& operator=(const RunDirectory&) = delete;
  ~RunDirectory();

  const std::string& path() const { return path_; }

 private:
  explicit RunDirectory(std::string path) : path_(std::move(path)) {}

  const std::string path_;
  int lock_ = -1;
};

// The names of this user's directories under kRunsRoot that are in use.
std::vector<std::string> RunsUnderWay();

using Variables = std::map<std::string, std::string>;

// A program may start its children with a clean environment. They still belong
// to the run whose directory their nearest ancestor holds, and find its
// variables there.
absl::Status LeaveVariables(const std::string& directory,
                            const Variables& variables);
Variables VariablesOfEnclosingRun();

}  // namespace fisim::run

#endif  // SIM_RUN_RUN_DIRECTORY_H_
