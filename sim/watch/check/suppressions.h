// The findings that a user does not want to hear of.
#ifndef SIM_WATCH_CHECK_SUPPRESSIONS_H_
#define SIM_WATCH_CHECK_SUPPRESSIONS_H_

#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "fisim/finding.h"

namespace fisim::check {

class Suppressions {
 public:
  // Takes what Checker::Suppress does. After a mistake it has added nothing.
  absl::Status Add(absl::string_view entries);

  // The entries, as Add takes them, with none that names a file.
  std::string Text() const;

  // Whether `rule` is suppressed wherever it happens.
  bool Cover(const char* rule) const;
  bool Cover(const char* rule, std::span<const CallSite> frames) const;

 private:
  // Both are patterns for fnmatch.
  struct Entry {
    std::string rule;
    std::string place;
  };

  static absl::Status Parse(absl::string_view entries, bool may_name_files,
                            std::vector<Entry>& parsed);

  std::vector<Entry> entries_;
};

// InvalidArgument, with the nearest id, unless some rule matches the pattern.
absl::Status CheckRuleExists(absl::string_view pattern);

}  // namespace fisim::check

#endif  // SIM_WATCH_CHECK_SUPPRESSIONS_H_
