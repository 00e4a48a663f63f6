#include "sim/run/monitor.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "sim/check/json.h"
#include "sim/check/print.h"
#include "sim/run/settings.h"

namespace fisim::run {
namespace {

// Under `fi_sim run`, a pin may be a whole recording's, and a script a file
// that is gone with the run. The line that it prints itself then serves.
std::string ReplayLine(const Settings& settings) {
  const bool unfit = !settings.run_dir.empty() &&
                     (!settings.pin.empty() ||
                      absl::StartsWith(settings.faults, settings.run_dir));
  return unfit ? "" : AsVariables(settings);
}

// In one write, so that the lines of several processes do not mix.
void AppendToFile(const std::string& path, const std::string& text) {
  const int file =
      open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (file < 0 || write(file, text.data(), text.size()) < 0) {
    fprintf(stderr, "fi_sim: cannot write %s: %s\n", path.c_str(),
            strerror(errno));
  }
  if (file >= 0) close(file);
}

}  // namespace

std::string GivenName(const Settings& settings) {
  if (!settings.name.empty()) return settings.name;
  // Slurm's comes last, since a launcher's daemons may have been started by it.
  for (const char* variable :
       {"PMIX_RANK", "PMI_RANK", "OMPI_COMM_WORLD_RANK", "PMI_ID",
        "PALS_RANKID", "ALPS_APP_PE", "SLURM_PROCID"}) {
    const char* rank = getenv(variable);
    if (rank != nullptr && *rank != '\0') return absl::StrCat("rank", rank);
  }
  return "";
}

absl::StatusOr<std::unique_ptr<Monitor>> Monitor::Attach(
    api::Layer& layer, const Settings& settings, const Options& options) {
  std::unique_ptr<Monitor> monitor(new Monitor(layer, settings, options));
  auto tracer = trace::Tracer::Attach(
      layer,
      {.file = settings.trace,
       .log = settings.log,
       .title = settings.trace.empty() ? "" : ReplayLine(settings)},
      options.provider);
  if (!tracer.ok()) return tracer.status();
  monitor->tracer_ = *std::move(tracer);
  if (absl::Status status = monitor->StartChecker(); !status.ok())
    return status;

  // A second thread makes every call take the lock, which is too much to ask of
  // a run that wants no checks at all.
  if (options.whole_process && (settings.check || !settings.run_dir.empty())) {
    auto respondent = Respondent::Start(
        settings.job, std::bind_front(&Monitor::Answer, monitor.get()));
    if (respondent.ok()) monitor->respondent_ = *std::move(respondent);
  }
  return monitor;
}

absl::Status Monitor::StartChecker() {
  if (!settings_.check) return absl::OkStatus();
  auto checker = check::Checker::Create(
      layer_,
      {.simulated = options_.simulated,
       .every_byte = options_.every_byte,
       .cq_may_overrun = options_.cq_may_overrun,
       .suppress = settings_.suppress,
       .enable = settings_.enable_rules,
       .explain_getinfo = settings_.explain_getinfo,
       .stop_in_debugger = settings_.debug_break,
       .replay = [this] { return ReplayLine(settings_); },
       .on_finding = [this](const Finding& found) { OnFinding(found); }});
  if (!checker.ok()) return checker.status();
  checker_ = *std::move(checker);
  layer_.set_watcher(checker_.get());
  return absl::OkStatus();
}

void Monitor::OnFinding(const Finding& finding) {
  if (!options_.whole_process) return;
  if (Journal* journal = options_.journal) {
    if (finding.error()) {
      journal->NoteError(absl::StrCat("error[", finding.rule, "]"));
    } else if (!journal->FirstToSay(finding.rule + ToString(finding.at))) {
      return;  // Every rank of a job tends to have the same hazards.
    }
  }
  check::Print(finding);
}

std::string Monitor::Answer(Question question) {
  check::ProcessState state;
  {
    const std::lock_guard hold(layer_);
    if (stood_down_) return "";
    state = question == Question::kWhyItHangs
                ? StateInHang()
                : check::CaptureState(layer_, checker_.get());
  }
  return check::StateToJson(state);
}

check::ProcessState Monitor::StateInHang() {
  if (checker_ != nullptr) checker_->OnHang();
  return check::CaptureState(layer_, checker_.get());
}

void Monitor::StandDown() {
  stood_down_ = true;
  layer_.set_watcher(nullptr);
  tracer_.reset();
}

void Monitor::Finish() {
  if (checker() == nullptr) return;
  checker_->Finish();
  if (options_.whole_process && options_.journal != nullptr) {
    options_.journal->NoteFindings(check::FindingsToJson(checker_->findings()));
  } else if (options_.whole_process) {
    fputs(check::Summary(checker_->findings()).c_str(), stderr);
  }
  if (!settings_.findings_json.empty()) {
    AppendToFile(settings_.findings_json,
                 check::FindingsToJson(checker_->findings()));
  }
}

}  // namespace fisim::run
