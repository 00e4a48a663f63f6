#include "sim/tool/search/scratch_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "sim/util/file.h"

namespace fisim::search {

ScratchFile::ScratchFile(Medium medium) {
  if (medium == kMemory) {
    descriptor_ = memfd_create("fi_sim", MFD_CLOEXEC);
  } else {
    std::string name = util::TemporaryDirectory() + "/fi_sim-XXXXXX";
    descriptor_ = mkostemp(name.data(), O_CLOEXEC);
    if (descriptor_ >= 0) unlink(name.c_str());
  }
  fcntl(descriptor_, F_SETFL, O_APPEND);
}

ScratchFile::~ScratchFile() { close(descriptor_); }

std::string ScratchFile::path() const {
  return absl::StrCat("/proc/self/fd/", descriptor_);
}

bool ScratchFile::Append(absl::string_view text) const {
  while (!text.empty()) {
    const ssize_t written =
        TEMP_FAILURE_RETRY(write(descriptor_, text.data(), text.size()));
    if (written <= 0) return false;
    text.remove_prefix(written);
  }
  return true;
}

size_t ScratchFile::size() const {
  struct stat file = {};
  return fstat(descriptor_, &file) == 0 ? file.st_size : 0;
}

void ScratchFile::Clear() const {
  fflush(nullptr);
  if (lseek(descriptor_, 0, SEEK_END) > 0) {
    std::ignore = ftruncate(descriptor_, 0);
  }
}

std::string ScratchFile::Read(size_t most) const {
  const size_t size = std::max<off_t>(lseek(descriptor_, 0, SEEK_END), 0);
  std::string text(std::min(size, most), '\0');
  const ssize_t got = pread(descriptor_, text.data(), text.size(),
                            static_cast<off_t>(size - text.size()));
  text.resize(std::max<ssize_t>(got, 0));
  return text;
}

std::string ScratchFile::AsOutput() const {
  constexpr size_t kMost = 32768;
  const std::string text = Read(kMost);
  if (text.empty()) return "";
  return absl::StrCat(text.size() == kMost ? "[earlier output left out]\n" : "",
                      text, text.back() == '\n' ? "" : "\n");
}

}  // namespace fisim::search
