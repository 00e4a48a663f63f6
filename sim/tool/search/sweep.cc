#include "sim/tool/search/sweep.h"

#include <sched.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <list>
#include <memory>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "sim/tool/search/child.h"
#include "sim/tool/search/progress.h"
#include "sim/util/awake_clock.h"

namespace fisim::search {
namespace {

constexpr size_t kMaxWorkers = 1024;

// The seeds of one shard. Shards interleave, so that each has low seeds.
struct Seeds {
  explicit Seeds(const Settings& settings)
      : first(settings.seed.value_or(1) + settings.shard.index),
        step(settings.shard.count),
        count(*settings.seeds / step +
              (settings.shard.index < *settings.seeds % step ? 1 : 0)) {}

  uint64_t operator[](uint64_t index) const { return first + index * step; }

  uint64_t first;
  uint64_t step;
  uint64_t count;
};

// What the workers and their parent share.
struct Board {
  struct alignas(64) Slot {
    std::atomic<uint64_t> index;  // Of the seed under way.
    std::atomic<uint64_t> done;
  };

  void StopAt(uint64_t index) {
    uint64_t known = end;
    while (index < known && !end.compare_exchange_weak(known, index)) {
    }
  }

  std::atomic<uint64_t> next;
  std::atomic<uint64_t> end;
  std::array<Slot, kMaxWorkers> slots;
};

uint64_t Cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores)
                                                          : 1;
}

// Returns the first failure, or else a pass with the counts of all its runs.
// Either has the warnings of them all.
Result Work(const Runner& run, Trial& trial, Board& board, Board::Slot& slot,
            const ScratchFile* output) {
  const Seeds seeds(trial.settings);
  Result totals;
  for (uint64_t index = board.next++; index < board.end; index = board.next++) {
    slot.index = index;
    if (output != nullptr) output->Clear();
    trial.settings.seed = seeds[index];
    Result result = run(trial);
    for (Warning& warning : result.warnings) warning.seed = seeds[index];
    if (result.failed()) {
      board.StopAt(index);
      for (const Warning& warning : totals.warnings) result.Warn(warning);
      return result;
    }
    totals.Count(result);
    ++slot.done;
  }
  return totals;
}

struct Worker {
  explicit Worker(Board::Slot& its_slot) : slot(its_slot) {}

  Board::Slot& slot;
  ScratchFile output;
  std::unique_ptr<ScratchFile> steps;
  std::unique_ptr<Child> child;
  // When it was first seen on its present seed.
  uint64_t done = 0;
  absl::Duration since;
};

class Overseer {
 public:
  Overseer(const Subject& subject, Trial trial, Board& board)
      : subject_(subject),
        trial_(std::move(trial)),
        seeds_(trial_.settings),
        board_(board) {
    board_.end = seeds_.count;
  }

  absl::StatusOr<Swept> Run() && {
    if (subject_.isolation == Isolation::kNone) {
      Note(board_.slots[0],
           Work(subject_.run, trial_, board_, board_.slots[0], nullptr));
    } else {
      if (absl::Status status = StartWorkers(); !status.ok()) return status;
      Watch();
    }
    swept_.seeds_run = swept_.failing_seed ? board_.end + 1 : seeds_.count;
    return std::move(swept_);
  }

 private:
  absl::Status StartWorkers() {
    const uint64_t count = std::min({trial_.settings.jobs.value_or(Cores()),
                                     seeds_.count, uint64_t{kMaxWorkers}});
    for (uint64_t i = 0; i < count; ++i) {
      Worker& worker = workers_.emplace_back(board_.slots[i]);
      if (trial_.steps != nullptr) {
        worker.steps = std::make_unique<ScratchFile>(ScratchFile::kDisk);
      }
      auto child = Child::Start(
          [&] {
            trial_.steps = worker.steps.get();
            return Work(subject_.run, trial_, board_, worker.slot,
                        &worker.output);
          },
          {.output = &worker.output});
      if (!child.ok()) return child.status();
      worker.child = *std::move(child);
    }
    return absl::OkStatus();
  }

  void Watch() {
    const ProgressLine progress(subject_.show_progress);
    while (!workers_.empty()) {
      std::vector<Child*> children;
      for (Worker& worker : workers_) children.push_back(worker.child.get());
      Child::AwaitAny(children, absl::InfiniteDuration());
      workers_.remove_if([this](Worker& worker) { return Retires(worker); });
      const uint64_t begun = std::min<uint64_t>(board_.next, seeds_.count);
      progress.Show(absl::StrFormat(
          "fi_sim: seed %d of %d, %.0f a second", begun, seeds_.count,
          begun / absl::ToDoubleSeconds(clock_.Now())));
    }
  }

  bool Retires(Worker& worker) {
    const absl::Duration now = clock_.Now();
    if (const uint64_t done = worker.slot.done; done != worker.done) {
      worker.done = done;
      worker.since = now;
    }
    const bool ended = worker.child->Await(absl::ZeroDuration());
    const bool overdue = subject_.isolation == Isolation::kFork &&
                         now - worker.since > trial_.timeout;
    // A worker on a lower seed than the failure's may yet fail in its turn.
    if (!ended && !overdue) return worker.slot.index > board_.end;

    Result result = ended ? worker.child->Collect() : TimedOut(trial_.timeout);
    const bool died = !ended || worker.child->crashed();
    worker.child.reset();
    if (result.failed()) result.report.insert(0, worker.output.AsOutput());
    if (Note(worker.slot, std::move(result))) {
      swept_.died = died;
      swept_.steps = std::move(worker.steps);
    }
    return true;
  }

  // Returns whether this is the failure of the lowest seed so far.
  bool Note(const Board::Slot& slot, Result result) {
    swept_.totals.Count(result);
    if (!result.failed()) return false;
    board_.StopAt(slot.index);
    const uint64_t seed = seeds_[slot.index];
    if (swept_.failing_seed && *swept_.failing_seed < seed) return false;
    swept_.failing_seed = seed;
    swept_.failure = std::move(result);
    return true;
  }

  const Subject& subject_;
  Trial trial_;
  const Seeds seeds_;
  Board& board_;
  std::list<Worker> workers_;
  util::AwakeClock clock_;
  Swept swept_;
};

}  // namespace

absl::StatusOr<Swept> Sweep(const Subject& subject, Trial trial) {
  void* memory = mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return absl::ErrnoToStatus(errno, "mmap");
  absl::StatusOr<Swept> swept =
      Overseer(subject, std::move(trial), *new (memory) Board).Run();
  munmap(memory, sizeof(Board));
  return swept;
}

std::optional<Shard> TakeBazelShard() {
  const char* index = getenv("TEST_SHARD_INDEX");
  const char* count = getenv("TEST_TOTAL_SHARDS");
  Shard shard;
  if (index == nullptr || count == nullptr ||
      !absl::SimpleAtoi(index, &shard.index) ||
      !absl::SimpleAtoi(count, &shard.count) || shard.index >= shard.count) {
    return std::nullopt;
  }
  if (const char* path = getenv("TEST_SHARD_STATUS_FILE")) {
    const std::ofstream touched(path);
  }
  return shard;
}

}  // namespace fisim::search
