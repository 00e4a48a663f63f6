// The file that says who is in a job.
//
// A member is alive while it holds a lock on a byte of this file. The kernel
// drops the lock when the process ends, however it ends, and no process id is
// involved. Nobody ever waits for one of these locks.
#ifndef SIM_FABRIC_WIRE_SHM_ROSTER_H_
#define SIM_FABRIC_WIRE_SHM_ROSTER_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sim/fabric/wire/shm/file.h"
#include "sim/fabric/wire/shm/seat.h"

namespace fisim::wire {

class Roster {
 public:
  static constexpr char kFileName[] = "roster";
  // The file from here on is the claim table's.
  static constexpr size_t kBytes = size_t{4} << 20;

  static absl::StatusOr<std::unique_ptr<Roster>> Open(const File& directory,
                                                      File::IfAbsent if_absent);
  Roster(File file, Mapping mapping);
  ~Roster() { Leave(); }

  // Makes this process a member. NotFound if the job is closed.
  absl::Status Enter(const File& directory);
  void Leave();

  // False after Leave, and in a forked child: membership is not inherited.
  bool member() const { return locks_.fd() >= 0; }
  uint32_t order() const { return order_; }
  bool Alive(uint32_t order) const;

  // Closes the job for good if it has no member. Returns whether it is closed.
  bool CloseIfEmpty();

  // The seat of a member that has entered; others' have no memory behind them.
  Seat& seat(uint32_t order) const { return shared().seats[order % kSeats]; }
  std::atomic<uint32_t>& claim_levels() const { return shared().claim_levels; }
  const File& file() const { return file_; }

 private:
  struct Shared {
    std::atomic<uint64_t> entries;  // How many have entered, and kClosed.
    std::atomic<uint32_t> claim_levels;
    Seat seats[kSeats];
  };
  static_assert(sizeof(Shared) <= kBytes);

  Shared& shared() const { return *reinterpret_cast<Shared*>(mapping_.get()); }
  absl::Status TakeSeat();

  File file_;
  Mapping mapping_;
  // Opened apart from file_, since a mapping would keep its locks alive.
  File locks_;
  uint32_t order_ = 0;
};

}  // namespace fisim::wire

#endif  // SIM_FABRIC_WIRE_SHM_ROSTER_H_
