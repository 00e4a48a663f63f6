#include "sim/tool/launch/environment.h"

#include <cstdlib>
#include <filesystem>
#include <utility>

#include "absl/strings/match.h"
#include "sim/fabric/profile/load.h"
#include "sim/run/run_directory.h"
#include "sim/run/settings.h"
#include "sim/run/setup.h"
#include "sim/util/output.h"

namespace fisim::launch {
namespace {

// Linux allows a variable 128 KiB, and launchers allow less.
constexpr size_t kLongestVariable = 4096;

absl::string_view Variable(const char* name) {
  return absl::NullSafeStringView(getenv(name));
}

// `mark` makes a path out of what the setting takes.
absl::Status MoveToFileIfLong(std::string& text, const std::string& path,
                              const char* mark = "") {
  if (text.size() <= kLongestVariable && !absl::StrContains(text, '\n')) {
    return absl::OkStatus();
  }
  return util::WriteFile(path, std::exchange(text, mark + path));
}

// The program's processes may start in other directories.
void MakeAbsolute(std::string& path) {
  std::error_code error;
  if (!path.empty()) path = std::filesystem::absolute(path, error);
}

absl::Status ExportProvider(const Settings& settings,
                            const std::string& plugin_directory) {
  std::string name = "sim";
  if (!settings.as.empty()) {
    const absl::StatusOr<Profile> profile =
        profile::LoadImpersonation(settings.as);
    if (!profile.ok()) return profile.status();
    name = profile->provider;
    // Where libfabric's rxm comes between, the hook sees the program's calls.
    setenv("FI_HOOK", "fisim", /*replace=*/0);
  }
  // A layered provider that the user asked for, such as "sim;ofi_rxm", stays.
  if (!absl::StartsWith(Variable("FI_PROVIDER"), name + ";")) {
    setenv("FI_PROVIDER", name.c_str(), 1);
  }
  // In the build tree, the hook has a directory of its own.
  const std::filesystem::path hook =
      plugin_directory + "/../hook/libsim-hook-fi.so";
  if (std::error_code error; !settings.as.empty() && exists(hook, error)) {
    run::PrependToProviderPath(hook.parent_path());
  }
  run::PrependToProviderPath(plugin_directory);
  return absl::OkStatus();
}

}  // namespace

absl::Status Export(Settings settings, const std::string& plugin_directory) {
  absl::Status status = ExportProvider(settings, plugin_directory);
  const std::string& directory = settings.run_dir;
  status.Update(MoveToFileIfLong(settings.faults, directory + "/faults"));
  status.Update(MoveToFileIfLong(settings.pin, directory + "/pin"));
  status.Update(MoveToFileIfLong(settings.profile, directory + "/profile"));
  status.Update(MoveToFileIfLong(settings.as, directory + "/as"));
  status.Update(
      MoveToFileIfLong(settings.suppress, directory + "/suppress", "@"));
  // Debian's libfabric links libraries that turn each crash into an exit code
  // of 1, and leave a file in the working directory.
  setenv("IPATH_NO_BACKTRACE", "1", /*replace=*/0);
  setenv("HFI_NO_BACKTRACE", "1", /*replace=*/0);
  MakeAbsolute(settings.trace);
  MakeAbsolute(settings.findings_json);
  run::Variables variables;
  for (const run::Setting& setting : run::AllSettings()) {
    const std::string text = setting.Format(settings);
    if (setting.scope == run::Scope::kSearch || text.empty()) {
      unsetenv(setting.Variable().c_str());
    } else {
      setenv(setting.Variable().c_str(), text.c_str(), 1);
      variables[setting.Variable()] = text;
    }
  }
  status.Update(run::LeaveVariables(directory, variables));
  return status;
}

}  // namespace fisim::launch
