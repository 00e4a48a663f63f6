#include "sim/fabric/wire/shm/roster.h"

#include <fcntl.h>
#include <pthread.h>

#include <cerrno>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sim/util/invariant.h"
#include "sim/util/mutex.h"

namespace fisim::wire {
namespace {

constexpr uint64_t kClosed = uint64_t{1} << 63;

// The bytes that a member locks: one that all share, its seat's, and one that
// is never used again.
constexpr off_t kPresenceByte = 0;
constexpr off_t SeatByte(uint32_t order) { return 1 + order % kSeats; }
constexpr off_t LifeByte(uint32_t order) { return off_t{1} + kSeats + order; }

bool SetLock(const File& file, int16_t type, off_t byte, off_t bytes = 1) {
  struct flock lock = {.l_type = type, .l_start = byte, .l_len = bytes};
  return fcntl(file.fd(), F_OFD_SETLK, &lock) == 0;
}

bool IsLocked(const File& file, off_t byte) {
  struct flock lock = {.l_type = F_WRLCK, .l_start = byte, .l_len = 1};
  return fcntl(file.fd(), F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

absl::Status LockError() {
  return absl::ErrnoToStatus(errno, "cannot lock a file in shared memory");
}

// The files through which this process holds locks. A forked child closes
// them, or its parent would seem to live for as long as the child does.
struct LockFiles {
  static LockFiles& Get() {
    static LockFiles* const instance = [] {
      pthread_atfork(BeforeFork, InParent, InChild);
      return new LockFiles;
    }();
    return *instance;
  }

  static void BeforeFork() ABSL_EXCLUSIVE_LOCK_FUNCTION(Get().mutex) {
    Get().mutex.lock();
  }
  static void InParent() ABSL_UNLOCK_FUNCTION(Get().mutex) {
    Get().mutex.unlock();
  }
  static void InChild() ABSL_UNLOCK_FUNCTION(Get().mutex) {
    for (File* file : Get().files) *file = File();
    Get().files.clear();
    Get().mutex.unlock();
  }

  util::Mutex mutex;
  std::vector<File*> files ABSL_GUARDED_BY(mutex);
};

}  // namespace

absl::StatusOr<std::unique_ptr<Roster>> Roster::Open(const File& directory,
                                                     File::IfAbsent if_absent) {
  absl::StatusOr<File> file = directory.Open(kFileName, if_absent);
  if (!file.ok()) return file.status();
  absl::Status allocated = file->Allocate(0, offsetof(Shared, seats));
  if (!allocated.ok()) return allocated;
  absl::StatusOr<Mapping> mapping = file->Map(0, sizeof(Shared));
  if (!mapping.ok()) return mapping.status();
  return std::make_unique<Roster>(*std::move(file), *std::move(mapping));
}

Roster::Roster(File file, Mapping mapping)
    : file_(std::move(file)), mapping_(std::move(mapping)) {}

absl::Status Roster::Enter(const File& directory) {
  FISIM_INVARIANT(!member());
  {
    LockFiles& open = LockFiles::Get();
    const util::Hold lock(open.mutex);
    absl::StatusOr<File> file =
        directory.Open(kFileName, File::IfAbsent::kFail);
    if (!file.ok()) return file.status();
    locks_ = *std::move(file);
    open.files.push_back(&locks_);
  }
  // Before counting itself in: CloseIfEmpty then sees the lock or the count.
  if (!SetLock(locks_, F_RDLCK, kPresenceByte)) return LockError();
  if (absl::Status seated = TakeSeat(); !seated.ok()) return seated;
  absl::Status allocated = file_.Allocate(
      offsetof(Shared, seats) + order_ % kSeats * sizeof(Seat), sizeof(Seat));
  if (!allocated.ok()) return allocated;
  if (!SetLock(locks_, F_WRLCK, LifeByte(order_))) return LockError();
  // Others can tell that it lives before they can find it in its seat.
  FISIM_INVARIANT(Alive(order_));
  seat(order_).set_occupant(order_);
  return absl::OkStatus();
}

absl::Status Roster::TakeSeat() {
  for (uint32_t tried = 0; tried < kSeats; ++tried) {
    const uint64_t entry = shared().entries.fetch_add(1);
    if ((entry & kClosed) != 0) return absl::NotFoundError("the job has ended");
    order_ = static_cast<uint32_t>(entry);
    if (SetLock(locks_, F_WRLCK, SeatByte(order_))) return absl::OkStatus();
    if (errno != EAGAIN && errno != EACCES) return LockError();
  }
  return absl::ResourceExhaustedError(
      absl::StrCat("a job holds at most ", kSeats, " processes at once"));
}

void Roster::Leave() {
  if (!member()) return;
  // Closing is not enough while a child, just spawned, shares the descriptor.
  SetLock(locks_, F_UNLCK, 0, /*bytes=*/0);
  LockFiles& open = LockFiles::Get();
  const util::Hold lock(open.mutex);
  std::erase(open.files, &locks_);
  locks_ = File();
}

bool Roster::Alive(uint32_t order) const {
  return IsLocked(file_, LifeByte(order));
}

bool Roster::CloseIfEmpty() {
  uint64_t entries = shared().entries.load();
  while ((entries & kClosed) == 0) {
    if (IsLocked(file_, kPresenceByte)) return false;
    if (shared().entries.compare_exchange_strong(entries, kClosed)) break;
  }
  return true;
}

}  // namespace fisim::wire
