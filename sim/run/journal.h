// What the processes of a run tell `fi_sim run`, through files in its run
// directory. A process writes to mapped memory as things happen, so that one
// which crashes or is killed loses nothing.
#ifndef SIM_RUN_JOURNAL_H_
#define SIM_RUN_JOURNAL_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sim/choice/choice.h"
#include "sim/choice/order.h"

namespace fisim::run {

using choice::Orders;

// Not thread safe.
class Journal {
 public:
  // Steps past this many bytes are left out, and the rest of the run is not
  // held to any order when it is replayed.
  static constexpr size_t kMaxStepBytes = size_t{128} << 20;

  static absl::StatusOr<std::unique_ptr<Journal>> Create(
      const std::string& directory, absl::string_view process);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  ~Journal();

  // Where the process keeps its count of operations.
  uint64_t& operations();

  // `shared` says whether other processes can reach it.
  void NoteEndpoint(bool shared);
  void NoteChoice(const choice::Choice& choice);
  void NoteCoverage(const choice::Coverage& coverage);
  void NoteFault(absl::string_view rule, int64_t firings);
  // `cause` is as "error[op-outside-caps]".
  void NoteError(absl::string_view cause);
  // At exit, as check::FindingsToJson gives them.
  void NoteFindings(absl::string_view json);
  void NoteStep(absl::string_view actor, absl::string_view step);

  // True for only one process of the run.
  bool FirstToSay(absl::string_view topic) const;

  // This process's part of the orders that the run is to follow, if any.
  absl::StatusOr<std::optional<Orders>> OrdersToFollow() const;

  // Says that a replay has left its recording, if no process has said so yet.
  void NoteDivergence(absl::string_view how);
  bool AnyDivergence() const;

 private:
  Journal(std::string directory, std::string prefix, int descriptor,
          char* memory);

  void Append(absl::string_view kind, absl::string_view first,
              absl::string_view second = "");

  const std::string directory_;
  // Of its actors' names, if an earlier process of the run had the same name.
  const std::string prefix_;
  const int descriptor_;
  char* const memory_;
  size_t allocated_ = 0;
};

// All the journals of a run, together.
struct Journals {
  uint64_t operations = 0;
  uint64_t endpoints = 0;
  bool shared = false;
  choice::Choices choices;
  choice::Coverage coverage{};
  std::map<std::string, int64_t> faults;
  // Of the first process, by name, that had any.
  std::string first_error;
  std::string findings_json;
  Orders orders;
  std::string divergence;
};

Journals ReadJournals(const std::string& directory);

// A number that grows whenever any process of the run gets anywhere.
uint64_t MeasureProgress(const std::string& directory);

absl::Status WriteOrdersToFollow(const std::string& directory,
                                 const Orders& orders);

}  // namespace fisim::run

#endif  // SIM_RUN_JOURNAL_H_
