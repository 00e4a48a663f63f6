#include "shim/report.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace fisim {

std::string shim::ReportWithoutReplay(const Outcome& outcome) {
  if (outcome.skipped()) return outcome.skip_reason;
  std::string text;
  for (const Outcome::Failure& failure : outcome.failures) {
    if (!failure.file.empty()) {
      absl::StrAppend(&text, failure.file, ":", failure.line, ": ");
    }
    absl::StrAppend(&text, absl::StripTrailingAsciiWhitespace(failure.message),
                    "\n");
  }
  for (const Finding& finding : outcome.findings) {
    if (!finding.error()) text += ToString(finding);
  }
  if (!outcome.passed() && !outcome.exact()) {
    absl::StrAppend(&text, "fi_sim: note: the run was not exact: ",
                    outcome.inexact_because, "\n");
  }
  return text;
}

std::string Outcome::Report() const {
  std::string text = shim::ReportWithoutReplay(*this);
  if (!failures.empty() && !replay.empty())
    absl::StrAppend(&text, "  replay ", replay, "\n");
  return text;
}

std::ostream& operator<<(std::ostream& out, Verdict verdict) {
  static constexpr const char* kNames[] = {"passed", "failed", "hung",
                                           "skipped"};
  return out << kNames[static_cast<size_t>(verdict)];
}

std::ostream& operator<<(std::ostream& out, const Outcome& outcome) {
  return out << outcome.verdict << "\n" << outcome.Report();
}

}  // namespace fisim
