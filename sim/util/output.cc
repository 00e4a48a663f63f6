#include "sim/util/output.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "sim/util/file.h"

namespace fisim::util {
namespace {

namespace fs = std::filesystem;

bool IsStream(const std::string& path) {
  struct stat file = {};
  if (stat(path.c_str(), &file) != 0) return false;
  for (const int descriptor : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat own = {};
    if (fstat(descriptor, &own) == 0 && own.st_dev == file.st_dev &&
        own.st_ino == file.st_ino) {
      return true;
    }
  }
  // A file with no name cannot be replaced.
  return file.st_nlink == 0 ||
         (!S_ISREG(file.st_mode) && !S_ISDIR(file.st_mode));
}

// The file behind a link, which need not exist yet.
fs::path Followed(fs::path path) {
  constexpr int kMostLinks = 40;
  std::error_code error;
  for (int i = 0; i < kMostLinks && fs::is_symlink(path, error); ++i) {
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  return path;
}

}  // namespace

bool IsKind(const std::string& path, const FileKind& kind) {
  std::string head(1024, '\0');
  std::ifstream(path).read(head.data(), std::ssize(head));
  const absl::string_view text = absl::StripLeadingAsciiWhitespace(
      absl::StripPrefix(head, "\xef\xbb\xbf"));
  return absl::StartsWith(text, kind.start) &&
         absl::StrContains(text, kind.mark);
}

absl::Status CheckReplaceable(const std::string& path, const FileKind& kind) {
  const bool writable = access(path.c_str(), W_OK) == 0;
  if (!writable && errno != ENOENT) return Cannot("write", path);
  if (IsStream(path)) return absl::OkStatus();
  std::error_code error;
  if (fs::is_directory(path, error)) {
    return absl::ErrnoToStatus(EISDIR, "cannot write " + path);
  }
  if (writable && fs::file_size(path, error) != 0 && !IsKind(path, kind)) {
    return absl::AlreadyExistsError(
        absl::StrCat("will not write over ", path, ", which is not ", kind.name,
                     " of fi_sim's; remove it, or name another file"));
  }
  const fs::path directory = Followed(path).remove_filename() / ".";
  return access(directory.c_str(), W_OK) == 0 ? absl::OkStatus()
                                              : Cannot("write", path);
}

Draft::Draft(std::string path) : path_(std::move(path)) {
  if (IsStream(path_)) {
    file_ = fopen(path_.c_str(), "ae");
  } else {
    target_ = Followed(path_);
    draft_ = absl::StrCat(target_, ".", getpid(), ".tmp");
    file_ = fopen(draft_.c_str(), "we");
    // What its owner has kept private stays so.
    if (struct stat old = {};
        file_ != nullptr && stat(target_.c_str(), &old) == 0)
      fchmod(fileno(file_), old.st_mode & ACCESSPERMS);
  }
  if (file_ == nullptr) status_ = Cannot("write", path_);
}

Draft::~Draft() {
  if (file_ != nullptr) fclose(file_);
  if (!draft_.empty()) unlink(draft_.c_str());
}

void Draft::Add(absl::string_view text) {
  if (status_.ok() && !text.empty() &&
      fwrite(text.data(), text.size(), 1, file_) != 1) {
    status_ = Cannot("write", path_);
  }
}

absl::Status Draft::Commit() {
  if (!status_.ok()) return status_;
  if (fclose(std::exchange(file_, nullptr)) != 0 ||
      (!draft_.empty() && rename(draft_.c_str(), target_.c_str()) != 0)) {
    return Cannot("write", path_);
  }
  draft_.clear();
  return absl::OkStatus();
}

absl::Status WriteFile(const std::string& path, absl::string_view contents) {
  Draft draft(path);
  draft.Add(contents);
  return draft.Commit();
}

absl::Status WriteFile(const std::string& path, absl::string_view contents,
                       const FileKind& kind) {
  const absl::Status status = CheckReplaceable(path, kind);
  return status.ok() ? WriteFile(path, contents) : status;
}

}  // namespace fisim::util
