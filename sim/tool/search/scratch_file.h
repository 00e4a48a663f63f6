// A file with no name, which forked processes share and nobody has to remove.
#ifndef SIM_TOOL_SEARCH_SCRATCH_FILE_H_
#define SIM_TOOL_SEARCH_SCRATCH_FILE_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/strings/string_view.h"

namespace fisim::search {

class ScratchFile {
 public:
  enum Medium : uint8_t { kMemory, kDisk };

  explicit ScratchFile(Medium medium = kMemory);
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();

  // Negative if no file could be made.
  int descriptor() const { return descriptor_; }
  // For this process and its forks.
  std::string path() const;

  size_t size() const;
  // False, with errno, if not all of it was written.
  bool Append(absl::string_view text) const;
  void Clear() const;
  // Its last `most` bytes.
  std::string Read(size_t most = std::string::npos) const;
  // The end of what a run printed here, for its report; empty if nothing.
  std::string AsOutput() const;

 private:
  int descriptor_;
};

}  // namespace fisim::search

#endif  // SIM_TOOL_SEARCH_SCRATCH_FILE_H_
