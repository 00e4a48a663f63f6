// Finds, makes and removes the directory that holds a job's files.
//
// No step waits for another process, and each may be the last that its process
// takes. A directory is prepared under a temporary name and renamed into place,
// which succeeds only if no job is there. It is emptied only once its roster is
// closed, and through a descriptor, so a slow remover cannot harm a later job
// of the same name.
#ifndef SIM_FABRIC_WIRE_SHM_MEMBERSHIP_H_
#define SIM_FABRIC_WIRE_SHM_MEMBERSHIP_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sim/fabric/wire/shm/file.h"
#include "sim/fabric/wire/shm/roster.h"

namespace fisim::wire {

class Membership {
 public:
  // Enters the job under `root`, after removing what killed processes left of
  // any of this user's jobs there.
  static absl::StatusOr<std::unique_ptr<Membership>> Join(
      const std::string& root, absl::string_view name);

  Membership(std::string path, File directory);
  // Leaves. The last member to leave removes the job.
  ~Membership();

  Roster& roster() const { return *roster_; }
  const File& directory() const { return directory_; }

  // The name of the file that two members talk through.
  static std::string ChannelName(uint32_t order, uint32_t other_order);

 private:
  static absl::StatusOr<std::unique_ptr<Membership>> Enter(
      const std::string& path, File::IfAbsent if_absent);
  static absl::StatusOr<std::unique_ptr<Membership>> Create(
      const std::string& temporary_prefix, const std::string& path);

  std::string path_;
  File directory_;
  std::unique_ptr<Roster> roster_;
};

}  // namespace fisim::wire

#endif  // SIM_FABRIC_WIRE_SHM_MEMBERSHIP_H_
