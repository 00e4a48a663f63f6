// A member's place in its job's shared memory, where the others get its
// attention. All zeros is a valid seat, and no call waits for another.
#ifndef SIM_FABRIC_WIRE_SHM_SEAT_H_
#define SIM_FABRIC_WIRE_SHM_SEAT_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "sim/fabric/wire/shm/file.h"

namespace fisim::wire {

// How many members a job can have at once. The member of order n has seat
// n % kSeats, so a job that lasts can see any number come and go.
inline constexpr uint32_t kSeats = 4096;

class alignas(kCacheLineBytes) Seat {
 public:
  // The order of the member that sat here last.
  uint32_t occupant() const { return occupant_.load(); }
  void set_occupant(uint32_t order) { occupant_.store(order); }

  std::string name() const { return {name_, strnlen(name_, sizeof name_)}; }
  void set_name(absl::string_view name) {
    name_[name.copy(name_, sizeof name_ - 1)] = '\0';
  }

  // Flags tell the occupant which seats have sent it something.
  void Flag(uint32_t sender_seat) {
    const uint32_t word = sender_seat / kWordBits;
    flags_[word].fetch_or(uint64_t{1} << sender_seat % kWordBits);
    flagged_words_.fetch_or(uint64_t{1} << word);
  }
  bool flagged() const { return flagged_words_.load() != 0; }
  void TakeFlags(absl::FunctionRef<void(uint32_t sender_seat)> visit);

  uint32_t bell() const { return bell_.load(); }
  void Ring();
  void RingIfAsleep() {
    if (sleep_.load() % 2 != 0) Ring();
  }

  // Sleeps until the bell differs from `bell`, unless `ready`. Whoever makes
  // `ready` true must call RingIfAsleep afterwards.
  void Sleep(uint32_t bell, absl::Duration timeout,
             absl::FunctionRef<bool()> ready);

 private:
  static constexpr uint32_t kWordBits = 64;
  static_assert(kSeats == kWordBits * kWordBits);

  std::atomic<uint32_t> occupant_;
  // Odd while a thread may be asleep, and different for each sleep.
  std::atomic<uint32_t> sleep_;
  char name_[64];
  alignas(kCacheLineBytes) std::atomic<uint32_t> bell_;
  std::atomic<uint64_t> flagged_words_;
  std::array<std::atomic<uint64_t>, kSeats / kWordBits> flags_;
};

}  // namespace fisim::wire

#endif  // SIM_FABRIC_WIRE_SHM_SEAT_H_
