// fi_sim run: runs, searches or replays an unmodified program.

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <map>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "sim/check/suppressions.h"
#include "sim/choice/faults.h"
#include "sim/choice/script.h"
#include "sim/cli/subcommands.h"
#include "sim/launch/family.h"
#include "sim/launch/program.h"
#include "sim/run/settings.h"
#include "sim/run/setup.h"
#include "sim/search/hunt.h"
#include "sim/search/results.h"
#include "sim/trace/filter.h"

namespace fisim::cli {
namespace {

using search::Ending;

// The flags, once they are parsed.
class Flags {
 public:
  explicit Flags(Command& command) {
    for (const run::Setting& setting : run::AllSettings()) {
      if (setting.scope == run::Scope::kProcess) continue;
      const std::string flag = "--" + setting.Flag();
      if (kSeparators.contains(setting.name)) {
        lists_[setting.name] = &command.List(flag, setting.help);
      } else {
        values_[setting.name] = setting.IsSwitch()
                                    ? &command.Switch(flag, setting.help)
                                    : &command.Optional(flag, setting.help);
      }
    }
  }

  const std::vector<std::string>& List(const std::string& name) const {
    return *lists_.at(name);
  }

  run::SettingTexts Texts() const {
    run::SettingTexts texts;
    for (const auto& [name, value] : values_) {
      if (*value) texts[name] = **value;
    }
    for (const auto& [name, list] : lists_) {
      if (!list->empty()) {
        texts[name] = absl::StrJoin(*list, kSeparators.at(name));
      }
    }
    return texts;
  }

 private:
  // The flags that may be repeated, and what joins their values.
  static inline const std::map<std::string, std::string> kSeparators = {
      {"profile", ","},
      {"set", ","},
      {"faults", "; "},
      {"suppress", ","},
      {"enable_rules", ","}};

  std::map<std::string, const std::optional<std::string>*> values_;
  std::map<std::string, const std::vector<std::string>*> lists_;
};

// As one text, since a script may come from a pipe, which can be read only
// once.
absl::StatusOr<std::string> ReadScripts(std::span<const std::string> given) {
  choice::Chooser chooser(std::nullopt);
  choice::Faults faults(chooser);
  std::vector<std::string> texts;
  for (const std::string& script_or_path : given) {
    absl::StatusOr<choice::ScriptSource> source =
        choice::FindScript(script_or_path);
    if (!source.ok()) return source.status();
    const absl::Status status = faults.Load(*source, absl::ZeroDuration());
    if (!status.ok()) return status;
    texts.push_back(std::move(source->text));
  }
  return absl::StrJoin(texts, "\n");
}

// Before the runs, whose results would otherwise be lost.
absl::Status CheckWritable(const std::string& path) {
  std::error_code unused;
  if (std::filesystem::is_directory(path, unused)) {
    return absl::ErrnoToStatus(EISDIR, "cannot write " + path);
  }
  const std::string directory =
      std::filesystem::path(path).remove_filename() / ".";
  // A regular file is replaced by a draft from beside it.
  const bool replaced = std::filesystem::is_regular_file(
      std::filesystem::symlink_status(path, unused));
  const bool writable = access(path.c_str(), W_OK) == 0;
  if (path.empty() || (writable && !replaced) ||
      ((writable || errno == ENOENT) && access(directory.c_str(), W_OK) == 0)) {
    return absl::OkStatus();
  }
  const int error = errno;
  return absl::ErrnoToStatus(error, "cannot write " + path);
}

// Mistakes are told once, here, and not by each process of each run.
absl::Status Validate(const Settings& settings) {
  absl::Status status = run::ProfileOf(settings).status();
  status.Update(check::Suppressions().Add(settings.suppress));
  status.Update(check::Suppressions().Add(settings.enable_rules));
  for (const std::string& path :
       {settings.record, settings.junit, settings.json, settings.trace,
        settings.findings_json}) {
    status.Update(CheckWritable(path));
  }
  return status;
}

std::string CommandLine(const Settings& settings,
                        const std::vector<std::string>& command) {
  const std::string flags = run::AsFlags(settings);
  return absl::StrCat("fi_sim run ", flags, flags.empty() ? "-- " : " -- ",
                      absl::StrJoin(command, " ", [](auto* out, auto& word) {
                        *out += run::ShellWord(word);
                      }));
}

void Print(const search::Report& report) {
  const search::Result& result = report.result;
  std::cerr << result.report << Describe(report);
  if (result.ending == Ending::kUnusable) return;
  if (result.operations == 0 && !report.failed()) {
    std::cerr << "fi_sim: warning: endpoints were opened, but nothing was "
                 "sent; MPICH needs MPIR_CVAR_NOLOCAL=1 on one machine\n";
  }
  std::cerr << "fi_sim: " << result.operations << " operation"
            << (result.operations == 1 ? "" : "s") << " simulated\n";
}

// The first kind of ending that any of them has decides.
ExitCode ExitCodeOf(std::span<const search::Report> reports) {
  for (const auto& [ending, code] : {std::pair(Ending::kFailed, kFailure),
                                     {Ending::kHung, kHang},
                                     {Ending::kUnusable, kBadUsage}}) {
    for (const search::Report& report : reports) {
      if (report.result.ending == ending) return code;
    }
  }
  return kSuccess;
}

// A flag that had no effect would pass for one that was tested.
absl::Status CheckAllApply(const run::SettingTexts& flags,
                           const Settings& settings) {
  if (flags.contains("shard") && !settings.seeds) {
    return absl::InvalidArgumentError("--shard splits a search: add --seeds N");
  }
  if (settings.replay.empty()) return absl::OkStatus();
  for (const char* name : {"seed", "pin", "profile", "set", "as", "faults"}) {
    if (flags.contains(name)) {
      return absl::InvalidArgumentError(absl::StrCat(
          "--", name,
          " does not go with a replay: the recording decides that"));
    }
  }
  return absl::OkStatus();
}

// The settings of each profile in the list.
absl::StatusOr<std::vector<Settings>> Plan(const run::SettingTexts& flags) {
  absl::StatusOr<Settings> settings = run::SettingsFromFlags(flags);
  if (!settings.ok()) return settings.status();
  if (absl::Status status = CheckAllApply(flags, *settings); !status.ok()) {
    return status;
  }
  if (settings->seeds && settings->shard == Shard()) {
    settings->shard = search::TakeBazelShard().value_or(Shard());
    // The seeds are split, so a test program must not split its cases too.
    for (const char* name : {"TEST_TOTAL_SHARDS", "TEST_SHARD_INDEX",
                             "GTEST_TOTAL_SHARDS", "GTEST_SHARD_INDEX"}) {
      unsetenv(name);
    }
  }
  std::vector<Settings> plan;
  for (const absl::string_view name : absl::StrSplit(settings->profile, ',')) {
    Settings& one = plan.emplace_back(*settings);
    one.profile = std::string(absl::StripAsciiWhitespace(name));
    if (absl::Status status = Validate(one); !status.ok()) return status;
  }
  if (plan.size() > 1 &&
      !(settings->record + settings->replay + settings->trace).empty()) {
    return absl::InvalidArgumentError(
        "--record, --replay and --trace are for one profile at a time");
  }
  return plan;
}

int Run(const Flags& flags, const std::vector<std::string>& command) {
  if (command.empty()) return Usage("run needs a command: fi_sim run -- ./app");
  const absl::StatusOr<std::vector<Settings>> plan = Plan(flags.Texts());
  if (!plan.ok()) return Usage(plan.status().message());
  if (const auto log = trace::Filter::Parse(plan->front().log); !log.ok()) {
    return Usage(log.status().message());
  }
  std::vector<std::string> scripts = flags.List("faults");
  if (scripts.empty()) scripts.push_back(plan->front().faults);
  const absl::StatusOr<std::string> script = ReadScripts(scripts);
  if (!script.ok()) return Usage(script.status().message());
  const absl::StatusOr<std::string> plugins = launch::FindPluginDirectory();
  if (!plugins.ok()) return Usage(plugins.status().message());

  const launch::Program program{command, *plugins};
  const search::Subject subject{
      .name = std::filesystem::path(command[0]).filename(),
      .run = std::bind_front(launch::RunProgram, program),
      .isolation = search::Isolation::kByRunner,
      .command_line =
          [&](Settings settings) {
            if (scripts.size() == 1 && settings.replay.empty())
              settings.faults = scripts[0];
            return CommandLine(settings, command);
          },
      .name_identifies = false};
  std::vector<search::Report> reports;
  for (Settings settings : *plan) {
    settings.faults = *script;
    if (plan->size() > 1) {
      std::cerr << "fi_sim: profile " << settings.profile << "\n";
    }
    if (!settings.as.empty()) std::cerr << run::ImpersonationNotice(settings);
    absl::StatusOr<search::Report> report = search::Hunt(subject, settings);
    if (!report.ok()) return Usage(report.status().message());
    Print(reports.emplace_back(*std::move(report)));
  }
  if (reports.size() > 1) std::cerr << "\n" << search::ToTable(reports);
  const absl::Status written = search::WriteResults(reports, plan->front());
  return written.ok() ? ExitCodeOf(reports) : Usage(written.message());
}

}  // namespace

void AddRun(Command& parent) {
  Command& command = parent.Subcommand(
      "run", "Run a program on the simulator, or search its seeds for a bug");
  const std::vector<std::string>& program =
      command.Program("The program to run, and its arguments");
  command.OnRun([&program, flags = Flags(command)] {
    return launch::RunAndOutliveAll([&] { return Run(flags, program); });
  });
}

}  // namespace fisim::cli
