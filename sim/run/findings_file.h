// The file of FI_SIM_FINDINGS_JSON, which any number of processes add to. A
// finding goes there at once, so that no crash or hang can lose it.
#ifndef SIM_RUN_FINDINGS_FILE_H_
#define SIM_RUN_FINDINGS_FILE_H_

#include <sys/types.h>

#include <span>
#include <string>
#include <vector>

#include "fisim/finding.h"
#include "sim/util/output.h"

namespace fisim::run {

class FindingsFile {
 public:
  static constexpr util::FileKind kKind = {"a file of findings", R"({"at":{)"};

  // Trouble with the file is told on standard error.
  explicit FindingsFile(const std::string& path);

  // Empty if it is not to be written.
  const std::string& path() const { return path_; }

  void Add(const Finding& finding);
  // Brings the counts up to date. `findings` are those that were added.
  void Finish(std::span<const Finding> findings);

 private:
  struct Line {
    off_t offset;
    std::string text;
  };

  int Open(int flags) const;

  std::string path_;
  std::vector<Line> lines_;
};

}  // namespace fisim::run

#endif  // SIM_RUN_FINDINGS_FILE_H_
