// fi_sim status: what a job is waiting for.

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "fisim/settings.h"
#include "sim/run/inquiry.h"
#include "sim/run/run_directory.h"
#include "sim/tool/cli/subcommands.h"
#include "sim/util/file.h"
#include "sim/watch/check/hang_report.h"
#include "sim/watch/check/json.h"

namespace fisim::cli {
namespace {

using States = std::vector<check::ProcessState>;

constexpr size_t kMaxStateBytes = size_t{1} << 30;

// One process that cannot be read takes nothing from the others' report.
bool Add(absl::string_view source, const absl::StatusOr<std::string>& text,
         States& states) {
  absl::StatusOr<check::ProcessState> state =
      text.ok() ? check::StateFromJson(*text) : text.status();
  if (!state.ok()) {
    std::cerr << "fi_sim: left out " << source << ": "
              << state.status().message() << "\n";
    return false;
  }
  states.push_back(*std::move(state));
  return true;
}

int ShowDirectory(const std::string& directory) {
  std::error_code error;
  std::vector<std::string> paths;
  for (std::filesystem::directory_iterator file(directory, error);
       !error && file != end(file); file.increment(error)) {
    if (file->path().extension() == ".json") paths.push_back(file->path());
  }
  if (error) return Usage(absl::StrCat(directory, ": ", error.message()));
  std::ranges::sort(paths);
  States states;
  bool whole = true;
  for (const std::string& path : paths) {
    whole &= Add(path, util::ReadFile(path, kMaxStateBytes), states);
  }
  if (states.empty()) {
    return Usage(absl::StrCat(directory,
                              " holds no status file; the hook writes one on a "
                              "stall or on SIGUSR2"));
  }
  std::cout << check::StatusReport(states);
  return whole ? kSuccess : kFailure;
}

// Nothing if no process of the job is running.
std::optional<int> ShowJob(const std::string& job) {
  const run::Answers answers = run::AskJob(job);
  if (answers.texts.empty() && answers.silent.empty()) return std::nullopt;
  std::cerr << "fi_sim: job " << job << "\n";
  States states;
  bool whole = answers.silent.empty();
  for (const std::string& text : answers.texts) {
    whole &= Add("a process", text, states);
  }
  for (const pid_t pid : answers.silent) {
    std::cerr << "fi_sim: left out process " << pid
              << ", which did not answer\n";
  }
  if (!states.empty()) std::cout << check::StatusReport(states) << std::flush;
  return whole ? kSuccess : kFailure;
}

int ShowJobs(const std::vector<std::string>& jobs) {
  std::optional<int> worst;
  for (const std::string& job : jobs) worst = std::max(worst, ShowJob(job));
  if (!worst) {
    std::cerr << "fi_sim: no process of job \"" << jobs.front()
              << "\" is running; --job names another\n";
  }
  return worst.value_or(kFailure);
}

}  // namespace

void AddStatus(Command& parent) {
  Command& command = parent.Subcommand(
      "status", "Show what a job's processes are waiting for");
  const auto& directory = command.Optional(
      "DIR", "Merge the files that the hook wrote there, and ask no live job");
  const auto& job =
      command.Optional("--job",
                       "The live job to ask (default: FI_SIM_JOB, else your "
                       "own and those of your runs)");
  command.OnRun([&]() -> int {
    if (directory && job) return Usage("give DIR or --job, and not both");
    if (directory) return ShowDirectory(*directory);
    if (job) return ShowJobs({*job});
    const absl::StatusOr<Settings> settings = SettingsFromEnvironment();
    if (!settings.ok()) return Usage(settings.status().message());
    std::vector<std::string> jobs;
    if (settings->job == Settings().job) jobs = run::RunsUnderWay();
    jobs.insert(jobs.begin(), settings->job);
    return ShowJobs(jobs);
  });
}

}  // namespace fisim::cli
