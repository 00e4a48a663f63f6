// fi_sim rerun: runs the cases that failed on `sim` on a real provider.

#include "sim/tool/rerun/rerun.h"

#include <algorithm>
#include <iostream>
#include <utility>

#include "sim/run/settings.h"
#include "sim/tool/cli/subcommands.h"
#include "sim/tool/rerun/compare.h"
#include "sim/tool/rerun/results.h"

namespace fisim::cli {
namespace {

using rerun::CaseResult;

// Each once, though several shards or runs may have seen it fail.
absl::StatusOr<std::vector<CaseResult>> FailedCases(
    const std::vector<std::string>& paths) {
  std::vector<CaseResult> failed;
  for (const std::string& path : paths) {
    auto results = rerun::ReadResults(path);
    if (!results.ok()) return results.status();
    for (CaseResult& result : *results) {
      const auto same = [&](const CaseResult& other) {
        return other.name == result.name && other.program == result.program;
      };
      if (result.status == CaseResult::kFailed &&
          std::ranges::none_of(failed, same)) {
        failed.push_back(std::move(result));
      }
    }
  }
  return failed;
}

int RerunAll(const std::vector<std::string>& paths,
             const rerun::Options& options) {
  const auto failed = FailedCases(paths);
  if (!failed.ok()) return Usage(failed.status().message());
  if (failed->empty()) std::cout << "No case failed, so none was run.\n";

  std::vector<rerun::Pair> pairs;
  absl::Status status;
  for (const CaseResult& simulated : *failed) {
    std::cerr << "fi_sim: rerunning " << simulated.name << " on "
              << options.provider << "\n";
    absl::StatusOr<CaseResult> real = rerun::Rerun(simulated, options);
    status = real.status();
    if (!status.ok()) break;
    pairs.push_back({simulated, *std::move(real)});
  }
  if (!pairs.empty()) {
    std::cout << "\n" << rerun::SideBySide(pairs, options.provider);
  }
  if (!status.ok()) return Usage(status.message());
  return std::ranges::any_of(pairs,
                             [](const rerun::Pair& pair) {
                               return pair.real.status == CaseResult::kFailed;
                             })
             ? kFailure
             : kSuccess;
}

}  // namespace

void AddRerun(Command& parent) {
  Command& command = parent.Subcommand(
      "rerun", "Run the cases that failed on sim again, on a real provider");
  const auto& provider = command.Optional(
      "-p,--provider", "The real provider, such as 'verbs;ofi_rxm' or gni");
  const auto& domain = command.Optional(
      "-d,--domain", "Its domain or interface, as fi_info lists them");
  const auto& launcher = command.Optional(
      "--launcher",
      "What spreads the ranks over hosts, such as 'srun -N 2 --mpi=pmi2'; by "
      "default they are threads of one process");
  const auto& timeout = command.Optional(
      "--timeout", "How long one case may take, in seconds (default: 300)");
  const auto& program = command.Optional(
      "--program", "The test program, if not the one that the results name");
  const bool& bare = command.Flag(
      "--bare", "Put nothing between the test and the provider: no faults");
  const auto& results = command.List(
      "RESULTS",
      "GoogleTest's XML or JSON files, Bazel's test.xml, or bazel-testlogs");

  command.OnRun([&]() -> int {
    run::SettingTexts flags;
    if (provider) flags["real_provider"] = *provider;
    if (domain) flags["real_domain"] = *domain;
    if (timeout) flags["timeout"] = *timeout;
    const absl::StatusOr<Settings> settings = run::SettingsFromFlags(flags);
    if (!settings.ok()) return Usage(settings.status().message());
    if (settings->real_provider.empty()) return Usage("name a --provider");
    if (results.empty()) return Usage("name the RESULTS of a simulated run");
    return RerunAll(results,
                    {.provider = settings->real_provider,
                     .domain = settings->real_domain,
                     .launcher = launcher.value_or(""),
                     .program = program.value_or(""),
                     .timeout = settings->timeout.value_or(absl::Minutes(5)),
                     .hook = !bare});
  });
}

}  // namespace fisim::cli
