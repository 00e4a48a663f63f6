#include "sim/tool/launch/layout.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace fisim::launch {
namespace {

// As many as a job holds.
constexpr uint32_t kMostRanks = 4096;

absl::Status ParseCount(const char* flag, absl::string_view text,
                        uint32_t& count) {
  if (absl::SimpleAtoi(text, &count) && count >= 1 && count <= kMostRanks)
    return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      flag, ": '", text, "' is not a number from 1 to ", kMostRanks));
}

std::string Locate(const std::string& program) {
  if (absl::StrContains(program, '/')) return program;
  for (const absl::string_view directory :
       absl::StrSplit(absl::NullSafeStringView(getenv("PATH")), ':')) {
    std::string path =
        absl::StrCat(directory.empty() ? "." : directory, "/", program);
    if (access(path.c_str(), X_OK) == 0) return path;
  }
  return "";
}

bool IsStatic(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  const absl::Cleanup closer = [file] { close(file); };
  Elf64_Ehdr head;
  if (read(file, &head, sizeof head) != sizeof head ||
      std::memcmp(head.e_ident, ELFMAG, SELFMAG) != 0) {
    return false;
  }
  for (size_t i = 0; i < head.e_phnum; ++i) {
    Elf64_Phdr segment;
    const auto offset = static_cast<off_t>(head.e_phoff + i * sizeof segment);
    if (pread(file, &segment, sizeof segment, offset) != sizeof segment ||
        segment.p_type == PT_INTERP) {
      return false;
    }
  }
  return true;
}

// A program that cannot be found fails when it is started.
absl::Status CheckLoadable(const std::string& program) {
  const std::string path = Locate(program);
  struct stat facts = {};
  if (stat(path.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode))
    return absl::OkStatus();
  const bool privileged = (facts.st_mode & (S_ISUID | S_ISGID)) != 0;
  if (!privileged && !IsStatic(path)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      program, " is ", privileged ? "setuid" : "linked statically",
      ", so -n cannot load the scheduler into it; ", kUseOwnLauncher));
}

}  // namespace

absl::StatusOr<Layout> ParseLayout(absl::string_view ranks,
                                   absl::string_view ranks_per_node,
                                   std::span<const std::string> words) {
  Layout layout;
  absl::Status status =
      ParseCount("--ranks-per-node", ranks_per_node, layout.ranks_per_node);
  for (uint32_t total = 0; status.ok();) {
    const auto colon = std::ranges::find(words, ":");
    Layout::Part& part = layout.parts.emplace_back();
    part.command.assign(words.begin(), colon);
    if (part.command.empty())
      return absl::InvalidArgumentError("-n N needs a program after it");
    status = ParseCount("-n", ranks, part.ranks);
    if (status.ok())
      status = ParseCount("-n", absl::StrCat(total + part.ranks), total);
    status.Update(CheckLoadable(part.command[0]));
    if (colon == words.end()) break;
    words = words.subspan(part.command.size() + 1);
    if (words.size() < 2 || (words[0] != "-n" && words[0] != "-np"))
      return absl::InvalidArgumentError("a ':' needs -n N PROGRAM after it");
    ranks = words[1];
    words = words.subspan(2);
  }
  if (!status.ok()) return status;
  return layout;
}

absl::Status ParseDebugged(absl::string_view rank, Layout& layout) {
  uint32_t size = 0;
  for (const Layout::Part& part : layout.parts) size += part.ranks;
  if (!absl::SimpleAtoi(absl::StripPrefix(rank, "rank"),
                        &layout.debugged.emplace()) ||
      *layout.debugged >= size) {
    return absl::InvalidArgumentError(absl::StrCat(
        "--debug: '", rank, "' is not a rank from 0 to ", size - 1));
  }
  if (!Locate("gdb").empty()) return absl::OkStatus();
  return absl::NotFoundError("--debug needs gdb, which is not on the PATH");
}

}  // namespace fisim::launch
