// The services of whatever started this process: mpiexec or srun. They are the
// ones that MPI_Init uses, PMI and PMIx, and MPI itself is not needed.
#ifndef SHIM_CLUSTER_LAUNCHER_H_
#define SHIM_CLUSTER_LAUNCHER_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace fisim::cluster {

class Launcher {
 public:
  // In base 64, this much fits one line of PMI.
  static constexpr size_t kMaxBytes = 576;

  // Takes leave of the launcher.
  virtual ~Launcher() = default;

  // This process, from 0, and how many there are.
  virtual int index() const = 0;
  virtual int size() const = 0;

  // Waits until every process has called it, and returns the `bytes` of each.
  // After one error, every call gives that error.
  absl::StatusOr<std::vector<std::string>> Exchange(absl::string_view bytes);

 private:
  // No key is put twice, since launchers differ in what that does.
  virtual absl::Status Put(const std::string& key, absl::string_view bytes) = 0;
  // A barrier, after which all that was put before it can be got.
  virtual absl::Status Fence() = 0;
  // Empty if `process` has not put `key`.
  virtual absl::StatusOr<std::string> Get(int process,
                                          const std::string& key) = 0;

  uint64_t round_ = 0;
  absl::Status status_;
};

// PMI-1, on the descriptor that PMI_FD names: MPICH's and Intel MPI's mpiexec,
// and srun --mpi=pmi2.
absl::StatusOr<std::unique_ptr<Launcher>> ConnectByPmi(int fd, int index,
                                                       int size);

// libpmix, loaded now: Open MPI's mpiexec, and srun --mpi=pmix.
absl::StatusOr<std::unique_ptr<Launcher>> ConnectByPmix();

}  // namespace fisim::cluster

#endif  // SHIM_CLUSTER_LAUNCHER_H_
