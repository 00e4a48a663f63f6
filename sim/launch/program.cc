#include "sim/launch/program.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "sim/check/hang_report.h"
#include "sim/check/json.h"
#include "sim/check/print.h"
#include "sim/choice/faults.h"
#include "sim/launch/environment.h"
#include "sim/launch/family.h"
#include "sim/run/inquiry.h"
#include "sim/run/journal.h"
#include "sim/search/child.h"
#include "sim/trace/file.h"
#include "sim/wire/job.h"

namespace fisim::launch {
namespace {

namespace fs = std::filesystem;
using search::Ending;
using search::Result;

constexpr char kNoEndpoint[] = "no process opened a sim endpoint";
constexpr char kTransportHint[] =
    "  fix    make the program use libfabric; on one machine an MPI picks "
    "another transport unless told:\n"
    "         MPICH     MPIR_CVAR_CH4_NETMOD=ofi MPIR_CVAR_NOLOCAL=1\n"
    "                   and for a search MPIR_CVAR_CH4_OFI_ENABLE_INJECT=0\n"
    "         Open MPI  --mca pml cm --mca mtl ofi --mca "
    "mtl_ofi_provider_include sim\n";

Result Hung(const std::string& job, const char* cause,
            const std::string& occasion) {
  const run::Answers answers = run::AskJob(job, run::Question::kWhyItHangs);
  std::vector<check::ProcessState> states;
  for (const std::string& text : answers.texts) {
    if (auto state = check::StateFromJson(text); state.ok()) {
      states.push_back(*std::move(state));
    }
  }
  Finding hang = check::HangReport(states, occasion);
  if (!answers.silent.empty()) {
    hang.details.push_back(
        {"silent", absl::StrCat("no answer from process ",
                                absl::StrJoin(answers.silent, ", "))});
  }
  return {.ending = Ending::kHung, .cause = cause, .report = ToString(hang)};
}

// Waits for the program to end, or to hang.
Result Watch(Family& family, const Settings& settings, absl::Duration timeout) {
  const absl::Duration hang_after =
      settings.hang_after.value_or(absl::InfiniteDuration());
  const absl::Time deadline = absl::Now() + timeout;
  absl::Time last_move = absl::Now();
  uint64_t progress = 0;
  while (true) {
    family.Await(std::min(deadline - absl::Now(), hang_after / 8));
    if (family.interrupted()) return search::Unusable("interrupted");
    if (family.wait_status() == 0) return {};
    if (family.wait_status()) {
      return {.ending = Ending::kFailed,
              .cause =
                  "the command " + search::DescribeExit(*family.wait_status())};
    }
    const absl::Time now = absl::Now();
    if (now >= deadline) {
      return Hung(settings.job, search::kTimedOut,
                  "timed out after " + absl::FormatDuration(timeout));
    }
    const uint64_t latest = run::MeasureProgress(settings.run_dir);
    // A program that has yet to reach libfabric is starting, however slowly.
    if (std::exchange(progress, latest) != latest || latest == 0)
      last_move = now;
    if (now - last_move >= hang_after) {
      return Hung(settings.job, "error[hang]",
                  "nothing moved for " + absl::FormatDuration(hang_after));
    }
  }
}

void Fail(Result& result, const std::string& cause) {
  if (result.ending == Ending::kPassed) result.ending = Ending::kFailed;
  result.cause = cause;
}

void AddJournals(run::Journals journals, Result& result) {
  result.exact = !journals.shared && journals.endpoints > 0;
  result.operations = journals.operations;
  result.coverage = journals.coverage;
  result.choices = std::move(journals.choices);
  result.orders = std::move(journals.orders);
  for (const auto& [rule, fired] : journals.faults)
    result.faults[rule] += fired;

  if (auto findings = check::FindingsFromJson(journals.findings_json);
      findings.ok()) {
    result.report += check::Summary(*findings);
  }
  // A finding says more of a failure than an exit code does.
  if (!journals.first_error.empty() && result.ending != Ending::kHung) {
    Fail(result, journals.first_error);
  }
  if (!journals.divergence.empty()) {
    Fail(result, "error[replay]");
    absl::StrAppend(&result.report,
                    "fi_sim: error[replay]: the run no longer fits its "
                    "recording; the first divergence:\n  ",
                    journals.divergence, "\n");
  }
  if (journals.endpoints > 0) return;
  if (result.ending == Ending::kPassed) {
    result = search::Unusable(kNoEndpoint);
    result.report += kTransportHint;
  } else if (result.ending != Ending::kUnusable) {
    absl::StrAppend(&result.report, "fi_sim: ", kNoEndpoint, "\n");
  }
}

// A rule counts as one that never fired even if no process read the script.
void AddRules(const std::string& script, Result& result) {
  choice::Chooser chooser(std::nullopt);
  choice::Faults faults(chooser);
  faults.Add(script, absl::ZeroDuration()).IgnoreError();
  for (const choice::RuleReport& rule : faults.Report()) {
    result.faults.try_emplace(rule.text, 0);
  }
}

// A run's job is named as its directory.
constexpr absl::string_view kRunPrefix = "fi_sim-run-";

// All of one run, in a process of its own.
Result Supervise(const Program& program, const search::Trial& trial) {
  Family family;
  Settings settings = trial.settings;
  std::error_code error;
  settings.run_dir = TemporaryDirectory() / absl::StrCat(kRunPrefix, "XXXXXX");
  if (mkdtemp(settings.run_dir.data()) == nullptr) {
    return search::Unusable(
        absl::ErrnoToStatus(errno, "cannot make " + settings.run_dir)
            .message());
  }
  const absl::Cleanup remove = [&] { fs::remove_all(settings.run_dir, error); };
  settings.job = fs::path(settings.run_dir).filename();

  absl::Status status = Export(settings, program.plugin_directory);
  if (trial.follow != nullptr && !trial.follow->empty()) {
    status.Update(run::WriteOrdersToFollow(settings.run_dir, *trial.follow));
  }
  // While it is open here, each process adds to the trace and none restarts it.
  absl::StatusOr<std::unique_ptr<trace::File>> trace = nullptr;
  if (!settings.trace.empty()) trace = trace::File::Open(settings.trace);
  status.Update(trace.status());
  if (trial.quiet) dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  if (status.ok()) status = family.Start(program.command);
  if (!status.ok()) return search::Unusable(status.message());

  Result result = Watch(family, settings, trial.timeout);
  if (result.ending == Ending::kHung && *trace != nullptr) {
    (*trace)->Report("", 0, result.report);
  }
  if (const int killed = family.End();
      killed > 0 && result.ending == Ending::kPassed) {
    absl::StrAppend(&result.report, "fi_sim: ended ", killed,
                    " process(es) that the command left running\n");
  }
  // Joining clears away the shared memory that killed processes have left.
  wire::Job::Join(settings.job).IgnoreError();
  AddJournals(run::ReadJournals(settings.run_dir), result);
  AddRules(settings.faults, result);
  const bool recorded = result.failed() || trial.wants_trace ||
                        (!trial.quiet && !settings.record.empty());
  if (!recorded) result.orders.clear();
  return result;
}

}  // namespace

std::vector<std::string> JobsOfRuns() {
  std::vector<std::string> jobs;
  std::error_code error;
  for (fs::directory_iterator each(TemporaryDirectory(), error);
       !error && each != end(each); each.increment(error)) {
    std::string name = each->path().filename();
    if (absl::StartsWith(name, kRunPrefix)) jobs.push_back(std::move(name));
  }
  std::ranges::sort(jobs);
  return jobs;
}

absl::StatusOr<std::string> FindPluginDirectory() {
  std::error_code error;
  const fs::path above =
      fs::read_symlink("/proc/self/exe", error).parent_path().parent_path();
  // As it is installed, and as it is built.
  for (const char* directory : {"lib/libfabric", "provider"}) {
    if (fs::exists(above / directory / "libsim-fi.so", error)) {
      return (above / directory).string();
    }
  }
  return absl::NotFoundError(absl::StrCat(
      "cannot find ", (above / "lib/libfabric/libsim-fi.so").string()));
}

Result RunProgram(const Program& program, const search::Trial& trial) {
  const search::ScratchFile output;
  auto supervisor = search::Child::Start(
      [&] { return Supervise(program, trial); },
      {.output = trial.quiet ? &output : nullptr, .stop_signal = SIGTERM});
  if (!supervisor.ok()) return search::Unusable(supervisor.status().message());
  (*supervisor)->Await(absl::InfiniteDuration());
  Result result = (*supervisor)->Collect();
  if (result.failed()) result.report.insert(0, output.AsOutput());
  return result;
}

}  // namespace fisim::launch
