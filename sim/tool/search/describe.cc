// A hunt's report in words.

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "sim/run/settings.h"
#include "sim/tool/search/hunt.h"

namespace fisim::search {
namespace {

constexpr size_t kMostChoicesListed = 20;

std::string Counted(uint64_t n, absl::string_view noun) {
  return absl::StrCat(n, " ", noun, n == 1 ? "" : "s");
}

void AddLine(std::string& text, absl::string_view label,
             absl::string_view line) {
  if (!line.empty()) absl::StrAppendFormat(&text, "  %-6s %s\n", label, line);
}

void AddChoices(std::string& text, const choice::Choices& choices) {
  for (size_t i = 0; i < choices.size(); ++i) {
    if (i == kMostChoicesListed) {
      AddLine(text, "", absl::StrCat("and ", choices.size() - i, " more"));
      break;
    }
    AddLine(text, "", choice::Describe(choices[i]));
  }
}

std::string Pace(const Report& report) {
  const double rate = report.SeedsPerSecond();
  std::string pace =
      absl::StrFormat("%.*f seeds a second", rate < 100 ? 1 : 0, rate);
  if (report.timeout != absl::InfiniteDuration()) {
    absl::StrAppend(&pace, ", timeout ", absl::FormatDuration(report.timeout));
  }
  return pace;
}

std::string CutNote(const Report& report) {
  if (report.recording.empty()) return "";
  if (report.result.steps_cut) {
    return "the recording was cut: the run had more steps than there was room "
           "for, so a replay can follow only its start";
  }
  return report.result.choices_cut
             ? "the recording has the seed in place of the choices, which were "
               "too many, so only this release can replay it"
             : "";
}

// A search shows no output of the runs that pass.
std::string DescribeWarnings(const Report& report) {
  const std::vector<Warning>& warnings = report.result.warnings;
  if (!report.seeds_run || warnings.empty()) return "";
  std::string text = absl::StrCat("fi_sim: the search met ",
                                  Counted(warnings.size(), "warning"), "\n");
  for (const Warning& warning : warnings) {
    absl::StrAppend(
        &text, "  warning[", warning.rule, "] in ",
        warning.seed ? absl::StrCat("seed ", *warning.seed) : "the calm run",
        warning.at.empty() ? "" : ", at ", warning.at, "\n    ",
        warning.summary, "\n");
  }
  return text;
}

std::string DescribeFailure(const Report& report) {
  std::string text = "fi_sim: ";
  if (report.seeds_run > 0U) {
    absl::StrAppend(&text, "seed ", *report.seed, " failed, the ",
                    choice::Nth(*report.seeds_run), " tried (", Pace(report),
                    ")");
  } else {
    absl::StrAppend(&text, report.seeds_run ? "the calm run" : "the run",
                    " failed");
  }
  absl::StrAppend(&text, ": ", report.result.cause, "\n");
  AddLine(text, "repeat", report.repeat);
  if (report.simulated)
    AddLine(text, "level",
            report.result.exact
                ? "exact: the seed fixes the whole run"
                : "replayable: the seed fixes the choices, but not the timing");
  AddLine(text, "saved", report.recording);
  AddLine(text, "note", CutNote(report));
  if (report.shrunk) {
    AddLine(text, "shrunk",
            absl::StrCat("from ", report.result.choices.size(), " to ",
                         Counted(report.shrunk->size(), "departure"),
                         " from the calm run:"));
    AddChoices(text, *report.shrunk);
    AddLine(text, "pin", choice::FormatPin(*report.shrunk));
    AddLine(text, "", report.repeat_shrunk);
  }
  if (!report.trace.empty()) {
    AddLine(text, "view", "fi_sim view " + run::ShellWord(report.trace));
  }
  AddLine(text, "note", report.shrink_note);
  return text;
}

std::string DescribeCoverage(const Report& report) {
  std::vector<absl::string_view> sites;
  for (size_t site = 0; site < choice::kSiteCount; ++site) {
    const choice::SiteInfo& info = Info(static_cast<choice::Site>(site));
    const choice::SiteCount& count = report.result.coverage[site];
    // Where the provider has no freedom to take, none was missed.
    if (count.taken == 0 &&
        (count.asked > 0 || info.odds == choice::Odds::kSomeSeeds)) {
      sites.push_back(info.name);
    }
  }
  std::vector<absl::string_view> faults;
  for (const auto& [rule, fired] : report.result.faults) {
    if (fired == 0 && faults.size() < kMostChoicesListed)
      faults.push_back(rule);
  }
  return absl::StrCat(
      "fi_sim: ", Counted(*report.seeds_run, "seed"), " passed under ",
      report.profile, " (", Pace(report), ")\n  freedoms never reached: ",
      sites.empty() ? "none" : absl::StrJoin(sites, ", "), "\n",
      report.result.faults.empty()
          ? ""
          : absl::StrCat("  faults never reached: ",
                         faults.empty() ? "none" : absl::StrJoin(faults, "; "),
                         "\n"));
}

}  // namespace

std::string WarnOfUnreached(const choice::Choices& unreached) {
  if (unreached.empty()) return "";
  std::string text =
      "fi_sim: warning[pin]: the run never came to these pinned choices\n";
  AddChoices(text, unreached);
  return text;
}

std::string Describe(const Report& report) {
  std::string text =
      DescribeWarnings(report) + WarnOfUnreached(report.unreached);
  const bool swept_clean = report.seeds_run && !report.seed &&
                           report.search_time > absl::ZeroDuration();
  if (swept_clean) return text + DescribeCoverage(report);
  if (report.failed() && report.result.ending != Ending::kUnusable) {
    return text + DescribeFailure(report);
  }
  if (!report.recording.empty()) {
    absl::StrAppend(&text, "fi_sim: recorded in ", report.recording, "\n");
    AddLine(text, "note", CutNote(report));
  }
  return text;
}

}  // namespace fisim::search
