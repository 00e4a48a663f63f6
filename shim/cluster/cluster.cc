#include "shim/cluster/cluster.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <initializer_list>
#include <iostream>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "shim/cluster/launcher.h"
#include "shim/cluster/supervise.h"
#include "shim/provider.h"
#include "shim/report.h"
#include "sim/decide/choice/script.h"

namespace fisim::cluster {
namespace {

constexpr absl::Duration kDefaultTimeout = absl::Minutes(5);

// The first of these variables that holds a number.
std::optional<int> NumberIn(std::initializer_list<const char*> variables) {
  for (const char* variable : variables) {
    const char* text = std::getenv(variable);
    int number = 0;
    if (text != nullptr && absl::SimpleAtoi(text, &number)) return number;
  }
  return std::nullopt;
}

// Empty if no launcher started this process. A batch script has a SLURM_PROCID
// too, but only srun's tasks are part of a step.
std::optional<int> ProcessIndex() {
  if (const auto index = NumberIn({"PMI_RANK", "PMIX_RANK"})) return index;
  if (NumberIn({"SLURM_STEP_NUM_TASKS"}) > 1) return NumberIn({"SLURM_PROCID"});
  return NumberIn({"PMI_ID", "ALPS_APP_PE", "PALS_RANKID"});
}

bool Launched() {
  const char* provider = std::getenv("FI_SIM_REAL_PROVIDER");
  return provider != nullptr && *provider != '\0' && ProcessIndex().has_value();
}

absl::StatusOr<std::unique_ptr<Launcher>> Connect() {
  const std::optional<int> fd = NumberIn({"PMI_FD"});
  const std::optional<int> size = NumberIn({"PMI_SIZE"});
  if (fd && size) return ConnectByPmi(*fd, ProcessIndex().value_or(0), *size);
  if (NumberIn({"PMIX_RANK"})) return ConnectByPmix();
  return absl::FailedPreconditionError(
      "the launcher offers neither PMI_FD nor PMIx, so the processes cannot "
      "find each other: use mpiexec, srun --mpi=pmi2 or srun --mpi=pmix");
}

// Keeps the processes at the same test.
class Session {
 public:
  static Session& Get() {
    static Session session;
    return session;
  }

  // Waits for the others, since a launcher may end them all as soon as one
  // exits with a failure.
  ~Session() {
    if (getpid() != pid_) {
      // A forked child must leave its parent's connection alone.
      if (launcher_.ok()) static_cast<void>(launcher_->release());
      return;
    }
    while (absl::IsAborted(Meet(""))) {
    }
  }

  Launcher& launcher() { return **launcher_; }

  // Aborted unless every process has come to `test`.
  absl::Status Meet(absl::string_view test) {
    if (!launcher_.ok()) return launcher_.status();
    test = test.substr(0, Launcher::kMaxBytes);
    const auto tests = launcher().Exchange(test);
    if (!tests.ok()) return tests.status();
    for (const std::string& other : *tests) {
      if (other == test) continue;
      return absl::AbortedError(absl::StrCat(
          "another process is at ", other.empty() ? "its end" : other,
          ": give every process the same binary and arguments, and with "
          "--gtest_shuffle a --gtest_random_seed"));
    }
    return absl::OkStatus();
  }

 private:
  const pid_t pid_ = getpid();
  absl::StatusOr<std::unique_ptr<Launcher>> launcher_ = Connect();
};

// Whether the current test has had a verdict that all processes share.
bool verdict_is_shared = false;

// Takes the place of the printer in all but the first process.
class OwnFailurePrinter final : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& /*test*/) override {
    verdict_is_shared = false;
  }
  void OnTestPartResult(const testing::TestPartResult& result) override {
    if (result.failed() && !verdict_is_shared) {
      std::cerr << "process " << ProcessIndex().value_or(0) << ": " << result;
    }
  }
};

// The flags, once they are read, add the writer of the result file, and
// --gtest_brief adds another printer.
class NoResults final : public testing::Environment {
  void SetUp() override {
    auto& listeners = testing::UnitTest::GetInstance()->listeners();
    delete listeners.Release(listeners.default_xml_generator());
    delete listeners.Release(listeners.default_result_printer());
  }
};

// Before main, so that the binary needs no main of ours.
[[gnu::constructor]] void SilenceAllButTheFirst() {
  if (!Launched() || ProcessIndex() == 0) return;
  auto& listeners = testing::UnitTest::GetInstance()->listeners();
  delete listeners.Release(listeners.default_result_printer());
  listeners.Append(new OwnFailurePrinter);
  testing::AddGlobalTestEnvironment(new NoResults);
  unsetenv("TEST_PREMATURE_EXIT_FILE");
}

void RecordUnusable(const absl::Status& why) {
  testing::Test::RecordProperty("fisim_unusable", std::string(why.message()));
}

shim::CaseResult RunHere(const CaseBody& body, const search::Trial& trial,
                         shim::Peers* peers) {
  shim::CaseResult ended = shim::RunOnce(body, trial, peers);
  const absl::Status& loaded =
      shim::LoadProvider(trial.settings, peers == nullptr);
  if (!loaded.ok()) RecordUnusable(loaded);
  if (!ended.not_applied.empty()) {
    testing::Test::RecordProperty("fisim_not_applied",
                                  absl::StrJoin(ended.not_applied, "\n"));
    if (ProcessIndex().value_or(0) == 0) {
      std::cerr << "fi_sim: not applied on a real provider: "
                << absl::StrJoin(ended.not_applied, "; ") << "\n";
    }
  }
  return ended;
}

// This process itself never calls libfabric, whose providers dislike fork.
shim::CaseResult RunEverywhere(const CaseBody& body,
                               const search::Trial& trial) {
  verdict_is_shared = true;
  Session& session = Session::Get();
  const absl::Status met = session.Meet(CurrentTest());
  absl::StatusOr<shim::CaseResult> ended =
      met.ok() ? Supervise(
                     session.launcher(),
                     [&](shim::Peers& peers) {
                       return RunHere(body, trial, &peers);
                     },
                     trial.settings.timeout.value_or(kDefaultTimeout))
               : met;
  if (ended.ok()) return *std::move(ended);
  RecordUnusable(ended.status());
  return {{.verdict = Verdict::kFailed,
           .failures = {{.message = std::string(ended.status().message())}}}};
}

}  // namespace

shim::CaseResult Run(const CaseBody& body, const search::Trial& trial) {
  if (trial.settings.real_provider.empty()) return shim::RunOnce(body, trial);
  RecordForRerun(trial.settings);
  if (!Launched()) return RunHere(body, trial, nullptr);
  shim::CaseResult ended = RunEverywhere(body, trial);
  ended.outcome.inexact_because =
      "its ranks are separate processes, on a real provider";
  ended.result.ending = shim::ToEnding(ended.outcome.verdict);
  ended.result.report = shim::ReportWithoutReplay(ended.outcome);
  ended.result.exact = false;
  return ended;
}

void RecordForRerun(const Settings& settings) {
  std::error_code unused;
  testing::Test::RecordProperty(
      "fisim_program",
      std::filesystem::canonical(program_invocation_name, unused));
  const auto script = choice::FindScript(settings.faults);
  if (script.ok() && !script->text.empty()) {
    testing::Test::RecordProperty("fisim_faults", script->text);
  }
}

std::string CurrentTest() {
  const auto* test = testing::UnitTest::GetInstance()->current_test_info();
  if (test == nullptr) return "*";
  return absl::StrCat(test->test_suite_name(), ".", test->name());
}

}  // namespace fisim::cluster
