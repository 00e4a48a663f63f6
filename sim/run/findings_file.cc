#include "sim/run/findings_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <tuple>

#include "absl/strings/str_format.h"
#include "sim/util/file.h"
#include "sim/watch/check/json.h"

namespace fisim::run {
namespace {

// Spaces at its end make it as long whatever the count.
std::string LineOf(const Finding& finding) {
  constexpr size_t kMostDigits = 20;
  std::string line = check::FindingsToJson({&finding, 1});
  line.insert(line.size() - 1,
              kMostDigits - std::to_string(finding.count).size(), ' ');
  return line;
}

void Complain(const absl::Status& status) {
  absl::FPrintF(stderr, "fi_sim: %s\n", status.message());
}

}  // namespace

FindingsFile::FindingsFile(const std::string& path) {
  if (path.empty()) return;
  if (const absl::Status status = util::CheckReplaceable(path, kKind);
      !status.ok()) {
    Complain(status);
    return;
  }
  // The program may change its directory.
  std::error_code error;
  path_ = std::filesystem::absolute(path, error);
}

int FindingsFile::Open(int flags) const {
  return open(path_.c_str(), flags | O_CREAT | O_CLOEXEC, 0666);
}

void FindingsFile::Add(const Finding& finding) {
  if (path_.empty()) return;
  Line& line = lines_.emplace_back(Line{-1, LineOf(finding)});
  // In one write, so that the lines of several processes do not mix.
  const int file = Open(O_WRONLY | O_APPEND);
  if (file < 0 || write(file, line.text.data(), line.text.size()) < 0) {
    Complain(util::Cannot("write", path_));
  } else {
    line.offset = lseek(file, 0, SEEK_CUR) - std::ssize(line.text);
  }
  if (file >= 0) close(file);
}

void FindingsFile::Finish(std::span<const Finding> findings) {
  const int file = path_.empty() ? -1 : Open(O_RDWR);
  if (file < 0) return;
  for (size_t i = 0; i < lines_.size() && i < findings.size(); ++i) {
    const auto& [offset, text] = lines_[i];
    const std::string now = LineOf(findings[i]);
    // Somebody may have emptied the file meanwhile.
    std::string there(text.size(), '\0');
    if (now != text && now.size() == text.size() &&
        pread(file, there.data(), there.size(), offset) > 0 && there == text) {
      std::ignore = pwrite(file, now.data(), now.size(), offset);
    }
  }
  close(file);
}

}  // namespace fisim::run
