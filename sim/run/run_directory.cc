#include "sim/run/run_directory.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <optional>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "sim/util/file.h"
#include "sim/util/output.h"

namespace fisim::run {
namespace {

namespace fs = std::filesystem;

constexpr char kPrefix[] = "fi_sim-run-";
constexpr char kLockFile[] = "/lock";
constexpr char kVariablesFile[] = "/variables";
// A directory with no lock file may be about to get one.
constexpr time_t kLocklessSeconds = time_t{24} * 60 * 60;

struct Found {
  fs::path path;
  // 0 if the holder is in another PID namespace, or not known yet.
  std::optional<pid_t> holder;
};

// Not for a process that holds one of them: a close gives its lock up.
std::vector<Found> OwnDirectories(const std::string& root) {
  std::vector<Found> all;
  std::error_code error;
  for (fs::directory_iterator each(root, error); !error && each != end(each);
       each.increment(error)) {
    const fs::path& path = each->path();
    struct stat facts = {};
    if (!path.filename().string().starts_with(kPrefix) ||
        lstat(path.c_str(), &facts) != 0 || !S_ISDIR(facts.st_mode) ||
        facts.st_uid != geteuid()) {
      continue;
    }
    Found& found = all.emplace_back(Found{path, 0});
    const int file =
        open((path.string() + kLockFile).c_str(), O_RDONLY | O_CLOEXEC);
    struct flock lock = {.l_type = F_WRLCK};
    if (file < 0) {
      if (time(nullptr) - facts.st_mtime > kLocklessSeconds)
        found.holder.reset();
      continue;
    }
    if (fcntl(file, F_GETLK, &lock) == 0) {
      found.holder =
          lock.l_type == F_UNLCK ? std::nullopt : std::optional(lock.l_pid);
    }
    close(file);
  }
  return all;
}

pid_t ParentOf(pid_t pid) {
  const std::string stat =
      util::ReadFile(absl::StrCat("/proc/", pid, "/stat"), 4096).value_or("");
  char state = 0;
  pid_t parent = 0;
  // The name before them may hold anything.
  std::istringstream(stat.substr(stat.rfind(')') + 1)) >> state >> parent;
  return parent;
}

}  // namespace

absl::StatusOr<std::unique_ptr<RunDirectory>> RunDirectory::Make(
    const std::string& root) {
  for (const Found& found : OwnDirectories(root)) {
    if (std::error_code error; !found.holder) fs::remove_all(found.path, error);
  }
  std::string path = absl::StrCat(root, "/", kPrefix, "XXXXXX");
  if (mkdtemp(path.data()) == nullptr) return util::Cannot("write in", root);
  std::unique_ptr<RunDirectory> made(new RunDirectory(path));
  const std::string draft = path + "/new";
  made->lock_ = open(draft.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  struct flock lock = {.l_type = F_WRLCK};
  if (made->lock_ < 0 || fcntl(made->lock_, F_SETLK, &lock) != 0 ||
      rename(draft.c_str(), (path + kLockFile).c_str()) != 0) {
    return util::Cannot("write in", root);
  }
  return made;
}

RunDirectory::~RunDirectory() {
  std::error_code error;
  fs::remove_all(path_, error);
  if (lock_ >= 0) close(lock_);
}

std::vector<std::string> RunsUnderWay() {
  std::vector<std::string> names;
  for (const Found& found : OwnDirectories(kRunsRoot)) {
    if (found.holder) names.push_back(found.path.filename());
  }
  std::ranges::sort(names);
  return names;
}

absl::Status LeaveVariables(const std::string& directory,
                            const Variables& variables) {
  std::string text;
  for (const auto& [name, value] : variables) {
    absl::StrAppend(&text, name, "=", value);
    text += '\0';
  }
  return util::WriteFile(directory + kVariablesFile, text);
}

Variables VariablesOfEnclosingRun() {
  const std::vector<Found> runs = OwnDirectories(kRunsRoot);
  for (pid_t pid = getppid(); pid > 0 && !runs.empty(); pid = ParentOf(pid)) {
    const auto run = std::ranges::find(runs, pid, &Found::holder);
    if (run == runs.end()) continue;
    const std::string text =
        util::ReadFile(run->path.string() + kVariablesFile, SIZE_MAX)
            .value_or("");
    Variables variables;
    for (const absl::string_view entry :
         absl::StrSplit(text, '\0', absl::SkipEmpty())) {
      variables.insert(std::pair<std::string, std::string>(
          absl::StrSplit(entry, absl::MaxSplits('=', 1))));
    }
    return variables;
  }
  return {};
}

}  // namespace fisim::run
