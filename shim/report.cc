#include "shim/report.h"

#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "sim/run/settings.h"

namespace fisim {
namespace {

constexpr absl::string_view kNotOfOneRun[] = {"seeds",  "jobs",   "shard",
                                              "shrink", "record", "junit",
                                              "json",   "job",    "run_dir"};

std::string ShellWord(absl::string_view text) {
  const bool plain = absl::c_all_of(text, [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("%+,-./:=@_", c);
  });
  if (plain) return std::string(text);
  return absl::StrCat("'", absl::StrReplaceAll(text, {{"'", "'\\''"}}), "'");
}

}  // namespace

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
    if (!finding.error()) text += finding.summary;
  }
  if (!outcome.passed() && !outcome.exact()) {
    absl::StrAppend(&text, "fi_sim: note: the run was not exact: ",
                    outcome.inexact_because, "\n");
  }
  return text;
}

std::string shim::ReplayVariables(const Settings& settings,
                                  absl::string_view prefix) {
  static const auto* const defaults = new Settings;
  std::vector<std::string> words;
  for (const run::Setting& setting : run::AllSettings()) {
    const absl::string_view name = setting.name;
    const std::string value = setting.Format(settings);
    if (name == "profile" ? !settings.real_provider.empty()
                          : value == setting.Format(*defaults) ||
                                absl::c_linear_search(kNotOfOneRun, name)) {
      continue;
    }
    words.push_back(
        absl::StrCat(prefix, setting.Variable(), "=", ShellWord(value)));
  }
  return absl::StrJoin(words, " ");
}

std::string Outcome::Report() const {
  std::string text = shim::ReportWithoutReplay(*this);
  if (!failures.empty()) absl::StrAppend(&text, "  replay ", replay, "\n");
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
