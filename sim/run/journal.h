// What one process of a run tells `fi_sim run`, through its run directory.
//
// All that a verdict depends on goes, as it happens, to memory that was mapped
// at the start. So it survives a crash, and needs no write that can fail.
#ifndef SIM_RUN_JOURNAL_H_
#define SIM_RUN_JOURNAL_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "fisim/finding.h"
#include "sim/decide/choice/choice.h"
#include "sim/decide/choice/order.h"
#include "sim/run/crash_watch.h"
#include "sim/util/tape.h"

namespace fisim::run {

struct Board;
struct Head;

// Not thread safe.
class Journal final : private choice::Order::Listener {
 public:
  static absl::StatusOr<std::unique_ptr<Journal>> Create(
      const std::string& directory, absl::string_view process);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  // Where the process keeps its count of operations, if it has no order.
  uint64_t& operations();
  // Where it notes the signal that it crashes by.
  CrashMark crash_signal();

  // The order of this process's steps, which in a replay follows the recording.
  absl::StatusOr<choice::Order*> StartOrder();

  // `shared` says whether other processes can reach it.
  void NoteEndpoint(bool shared);
  // The process is one of a job, so that its sudden end is to be explained.
  void NoteShared();
  void NoteLibraries();
  void NoteChoice(const choice::Choice& choice);
  void NoteCoverage(const choice::Coverage& coverage);
  void NoteFault(absl::string_view rule, int64_t firings);
  void NoteFinding(const Finding& finding);
  // A finding that stands unless another, or null, takes its place.
  void NoteProvisional(const Finding* finding);
  // With the findings, which now have their counts.
  void NoteExit(std::span<const Finding> findings);

  // True for only one process of the run.
  bool FirstToSay(absl::string_view topic) const;

 private:
  Journal(std::string directory, absl::string_view process, Board* board);

  absl::Status Open();
  bool Append(absl::string_view kind, absl::string_view first,
              absl::string_view second = "") const;

  void OnDivergence(absl::string_view how) override;
  bool AnyDivergence() const override;

  const std::string directory_;
  const std::string process_;
  Board* const board_;
  std::string path_;
  Head* head_ = nullptr;
  util::Tape steps_;
  util::Tape choices_;
  std::optional<choice::Order> order_;
};

// Says why this process cannot use `sim` or the hook. If it is part of a run,
// that run then cannot pass.
void ReportTrouble(absl::string_view why);

}  // namespace fisim::run

#endif  // SIM_RUN_JOURNAL_H_
