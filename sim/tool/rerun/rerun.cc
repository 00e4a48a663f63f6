#include "sim/tool/rerun/rerun.h"

#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <optional>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "sim/tool/launch/family.h"
#include "sim/util/file.h"

namespace fisim::rerun {
namespace {

namespace fs = std::filesystem;

// Under a launcher the test program keeps the timeout itself, and this much is
// left for the launcher to find its hosts.
constexpr absl::Duration kLaunchTime = absl::Minutes(5);

// In a bundle, the test programs are beside fi_sim.
std::optional<std::string> FindProgram(const fs::path& recorded) {
  std::error_code error;
  const fs::path own = fs::read_symlink("/proc/self/exe", error).parent_path();
  for (const fs::path& program :
       {own.parent_path() / "bin" / recorded.filename(), recorded}) {
    if (fs::is_regular_file(program, error)) return program;
  }
  return std::nullopt;
}

// Through env(1), since not every launcher passes variables on to other hosts.
std::vector<std::string> Prefix(const CaseResult& simulated,
                                const Options& options) {
  std::vector<std::string> words;
  if (!options.launcher.empty()) {
    words = {"sh", "-c", options.launcher + " \"$@\"", "fi_sim"};
  }
  words.emplace_back("env");
  if (!options.hook) words.insert(words.end(), {"-u", "FI_HOOK"});
  words.insert(words.end(),
               {"FI_SIM_REAL_PROVIDER=" + options.provider,
                "FI_SIM_REAL_DOMAIN=" + options.domain,
                "FI_SIM_TIMEOUT=" + absl::FormatDuration(options.timeout),
                "FI_SIM_FAULTS=" + simulated.faults});
  if (options.hook) words.emplace_back("FI_HOOK=fisim");
  return words;
}

CaseResult Ended(CaseResult::Status status, std::string text) {
  return {.status = status, .text = std::move(text)};
}

absl::StatusOr<CaseResult> ResultIn(const fs::path& file,
                                    const std::string& name) {
  const auto results = ReadResults(file);
  if (!results.ok()) return results.status();
  for (const CaseResult& result : *results) {
    if (result.name != name) continue;
    if (!result.unusable.empty()) return absl::NotFoundError(result.unusable);
    // A plain TEST never used the provider, whatever its result.
    if (result.program.empty()) {
      return Ended(CaseResult::kSkipped, "it runs no ranks");
    }
    return result;
  }
  return Ended(CaseResult::kSkipped, "the program has no such case");
}

}  // namespace

absl::StatusOr<CaseResult> Rerun(const CaseResult& simulated,
                                 const Options& options) {
  const std::optional<std::string> program =
      options.program.empty() ? FindProgram(simulated.program)
                              : options.program;
  if (!program) {
    return Ended(CaseResult::kSkipped,
                 simulated.program.empty()
                     ? "it runs no ranks, or else needs --program"
                     : absl::StrCat("there is no ", simulated.program,
                                    "; use --program"));
  }

  // The first process may be on another host, which is likelier to share this
  // directory than /tmp.
  std::string directory =
      (options.launcher.empty() ? fs::path(util::TemporaryDirectory())
                                : fs::current_path()) /
      "fi_sim-rerun.XXXXXX";
  if (mkdtemp(directory.data()) == nullptr) {
    return absl::FailedPreconditionError(
        absl::StrCat("cannot make ", directory, ": ", std::strerror(errno)));
  }
  const absl::Cleanup remove = [&] {
    std::error_code unused;
    fs::remove_all(directory, unused);
  };
  const std::string file = directory + "/result.xml";

  std::vector<std::string> words = Prefix(simulated, options);
  words.insert(words.end(), {*program, "--gtest_filter=" + simulated.name,
                             "--gtest_also_run_disabled_tests",
                             "--gtest_brief=1", "--gtest_output=xml:" + file});
  launch::Family family;
  if (absl::Status status = family.Start(words); !status.ok()) return status;
  family.Await(options.timeout +
               (options.launcher.empty() ? absl::ZeroDuration() : kLaunchTime));
  const std::optional<int> status = family.wait_status();
  // A launcher's daemons tidy up after it.
  if (status) family.AwaitRest(absl::Seconds(1));
  family.End();

  if (family.interrupted()) return absl::CancelledError("interrupted");
  if (fs::exists(file)) return ResultIn(file, simulated.name);
  if (!status) return Ended(CaseResult::kFailed, "timed out");
  if (WIFSIGNALED(*status) && options.launcher.empty()) {
    return Ended(CaseResult::kFailed,
                 absl::StrCat("died of signal ", WTERMSIG(*status)));
  }
  return absl::FailedPreconditionError(absl::StrCat(
      *program, " left no result for ", simulated.name,
      options.launcher.empty()
          ? ": is it a GoogleTest program?"
          : ": did the launcher start it, and do the hosts share the current "
            "directory?"));
}

}  // namespace fisim::rerun
