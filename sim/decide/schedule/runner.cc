#include "sim/decide/schedule/runner.h"

#include "absl/strings/str_cat.h"

namespace fisim::schedule {

std::string Describe(const Wait& wait) {
  std::string text = absl::StrCat(wait.verb, " ", wait.what);
  if (!wait.subject.empty()) absl::StrAppend(&text, " ", wait.subject);
  if (wait.file != nullptr) {
    absl::StrAppend(&text, ", at ", wait.file, ":", wait.line);
  }
  return text;
}

}  // namespace fisim::schedule
