#include "sim/search/hunt.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "sim/search/child.h"
#include "sim/search/fit.h"
#include "sim/search/progress.h"
#include "sim/search/recording.h"
#include "sim/search/self_check.h"
#include "sim/search/shrink.h"
#include "sim/search/sweep.h"
#include "sim/util/file.h"

namespace fisim::search {
namespace {

using choice::Choices;

// A timeout that a correct run does not meet, even on a busy machine.
absl::Duration Generous(absl::Duration calm_run) {
  return absl::Ceil(absl::Seconds(10) + 30 * calm_run, absl::Seconds(1));
}

class Hunter {
 public:
  Hunter(Subject subject, const Settings& settings)
      : subject_(std::move(subject)),
        trial_{.settings = settings,
               .timeout = settings.timeout.value_or(absl::InfiniteDuration())} {
    if (settings.self_check) subject_.run = SelfChecking(subject_.run);
  }

  absl::StatusOr<Report> Run() && {
    const absl::Time start = absl::Now();
    const Settings& settings = trial_.settings;
    absl::Status status = settings.seeds            ? Search()
                          : settings.replay.empty() ? RunOnce()
                                                    : Replay();
    if (!status.ok()) return status;
    report_.subject = subject_.name;
    report_.profile = settings.profile;
    report_.simulated = settings.real_provider.empty();
    if (report_.result.ending == Ending::kPassed && settings.replay.empty()) {
      FailOnIdleFaults();
    }
    report_.elapsed = absl::Now() - start;
    return std::move(report_);
  }

 private:
  absl::Status RunOnce() {
    absl::StatusOr<Choices> pinned = choice::LoadPin(trial_.settings.pin);
    if (!pinned.ok()) return pinned.status();
    report_.result = subject_.run(trial_);
    report_.seed = trial_.settings.seed;
    if (report_.result.ending != Ending::kSkipped) {
      report_.unreached =
          choice::Unreached(*std::move(pinned), report_.result.choices);
    }
    absl::Status status = Keep(trial_.settings);
    // Nobody expects a command to be run a second time.
    if (report_.failed() && report_.result.exact &&
        trial_.settings.trace.empty() &&
        subject_.isolation != Isolation::kByRunner) {
      TraceFailure("");
    }
    return status;
  }

  absl::Status Replay() {
    Settings& settings = trial_.settings;
    const absl::StatusOr<Recording> recording = LoadRecording(settings.replay);
    if (!recording.ok()) return recording.status();
    if (subject_.name_identifies && recording->subject != subject_.name) {
      return absl::FailedPreconditionError(
          absl::StrCat("cannot replay ", settings.replay, ": it is of ",
                       recording->subject, ", not of ", subject_.name));
    }
    if (absl::Status status = ApplyRecording(*recording, settings);
        !status.ok()) {
      return status;
    }
    trial_.follow = &recording->orders;
    trial_.timeout = settings.timeout.value_or(recording->timeout);
    absl::Status status = RunOnce();
    trial_.follow = nullptr;
    // A run that is not exact names its own divergence.
    const Choices unreached = std::exchange(report_.unreached, {});
    if (report_.result.exact) {
      CheckFit(*recording, unreached, report_.result);
    } else if (report_.result.ending == Ending::kHung) {
      CheckHangFits(*recording, report_.result);
    }
    return status;
  }

  absl::Status Search() {
    trial_.quiet = true;
    const std::string trace = std::exchange(trial_.settings.trace, "");
    Trial calm = trial_;
    calm.settings.seed.reset();
    const absl::Time start = absl::Now();
    {
      const ProgressLine progress(subject_.show_progress);
      progress.Show("fi_sim: the calm run");
      report_.result = RunApart(calm);
    }
    calm_time_ = absl::Now() - start;
    report_.seeds_run = 0;
    if (report_.result.ending != Ending::kPassed) {
      trial_.settings.seed.reset();
      absl::Status status = Keep(trial_.settings);
      if (report_.failed()) TraceFailure(trace);
      return status;
    }

    if (subject_.isolation != Isolation::kNone) {
      report_.timeout = trial_.timeout =
          trial_.settings.timeout.value_or(Generous(calm_time_));
    }
    absl::StatusOr<Swept> swept = Sweep(subject_, trial_);
    if (!swept.ok()) return swept.status();
    report_.search_time = absl::Now() - start - calm_time_;
    report_.seeds_run = swept->seeds_run;
    if (!swept->failing_seed) {
      report_.result.Count(swept->totals);
      return absl::OkStatus();
    }

    report_.seed = trial_.settings.seed = swept->failing_seed;
    report_.result = std::move(swept->failure);
    if (swept->died && !RecoverChoices()) {
      report_.shrink_note =
          "not shrunk: that seed does not fail on its own, so the failure "
          "depends on timing, or on what earlier seeds left in the process";
    } else if (trial_.settings.shrink) {
      // With commands it takes a while, and an interruption must not lose this.
      if (subject_.isolation == Isolation::kByRunner) {
        absl::FPrintF(stderr, "fi_sim: shrinking seed %d: %s\n", *report_.seed,
                      report_.result.cause);
      }
      ShrinkFailure();
    }
    absl::Status status = Keep(trial_.settings);
    TraceFailure(trace);
    return status;
  }

  // Runs the failure once more, in its simplest form, for a picture of it.
  void TraceFailure(std::string path) {
    if (path.empty() && report_.recording.empty()) return;
    if (path.empty()) {
      path =
          absl::StrCat(absl::StripSuffix(report_.recording, ".rec"), ".trace");
    }
    Trial trial = trial_;
    trial.quiet = true;
    trial.settings.trace = path;
    trial.timeout = RepeatTimeout();
    if (report_.shrunk) {
      trial.settings.pin = choice::FormatPin(*report_.shrunk);
    } else {
      trial.follow = &report_.result.orders;
    }
    RunApart(trial);
    if (access(path.c_str(), R_OK) == 0) report_.trace = std::move(path);
  }

  // Each run that repeats a timeout takes all of it, so those get less.
  absl::Duration RepeatTimeout() const {
    return report_.result.cause == kTimedOut
               ? std::min(trial_.timeout, absl::Seconds(1) + 3 * calm_time_)
               : trial_.timeout;
  }

  // Runs where neither a crash nor a hang can end the hunt.
  Result RunApart(const Trial& trial) const {
    return subject_.isolation == Isolation::kFork
               ? RunInChild(subject_.run, trial)
               : subject_.run(trial);
  }

  bool RecoverChoices() {
    Result again = RunApart(trial_);
    if (again.cause != report_.result.cause) return false;
    report_.result = std::move(again);
    return true;
  }

  std::optional<Choices> Reproduces(const Choices& choices,
                                    absl::Duration timeout) const {
    Trial trial = trial_;
    trial.settings.seed.reset();
    trial.settings.pin = choice::FormatPin(choices);
    trial.timeout = timeout;
    Result result = RunApart(trial);
    if (result.cause != report_.result.cause) return std::nullopt;
    return choice::Unreached(choices,
                             choice::Unreached(choices, result.choices));
  }

  void ShrinkFailure() {
    const ProgressLine progress(subject_.show_progress);
    const absl::Duration timeout = RepeatTimeout();
    const auto reproduces = [&](const Choices& choices) {
      progress.Show(absl::StrCat("fi_sim: shrinking: ", choices.size()));
      std::optional<Choices> taken = Reproduces(choices, timeout);
      // Where timing has a say, one failure may be luck.
      if (taken && !report_.result.exact) return Reproduces(*taken, timeout);
      return taken;
    };
    if (std::optional<Choices> all = reproduces(report_.result.choices)) {
      Shrunk shrunk = Shrink(*std::move(all), reproduces,
                             {.time = absl::Minutes(2) + 100 * calm_time_});
      if (timeout == trial_.timeout ||
          Reproduces(shrunk.choices, trial_.timeout)) {
        report_.shrunk = std::move(shrunk.choices);
        if (!shrunk.minimal) {
          report_.shrink_note = "shrinking reached its limit, so fewer may do";
        }
        return;
      }
    }
    report_.shrink_note =
        "not shrunk: its choices alone do not repeat the failure each time, so "
        "timing has a part in it";
  }

  // Says how to repeat the run that had these settings, and records it.
  absl::Status Keep(Settings settings) {
    settings.seeds.reset();
    const Result& result = report_.result;
    const bool repeatable =
        result.failed() && result.ending != Ending::kUnusable;
    if (result.cause == kTimedOut) settings.timeout = trial_.timeout;
    if (repeatable && subject_.command_line) {
      Settings shown = settings;
      if (!shown.replay.empty()) {
        // The recording has these.
        ApplyRecording({}, shown).IgnoreError();
        shown.pin.clear();
      }
      report_.repeat = subject_.command_line(shown);
      if (report_.shrunk) {
        shown.seed.reset();
        shown.pin = choice::FormatPin(*report_.shrunk);
        report_.repeat_shrunk = subject_.command_line(shown);
      }
    }
    absl::StatusOr<std::string> path = settings.record;
    if (settings.record.empty()) {
      if (!repeatable || !subject_.save_failures || !settings.replay.empty()) {
        return absl::OkStatus();
      }
      path = NewRecordingPath(subject_.name);
    }
    const absl::Status saved =
        path.ok()
            ? util::WriteFile(*path, FormatRecording(Record(subject_.name,
                                                            settings, result)))
            : path.status();
    if (saved.ok()) report_.recording = *path;
    if (saved.ok() || !result.failed()) return saved;
    // The failure matters more than its recording.
    absl::StrAppend(&report_.result.report, "fi_sim: ", saved.message(), "\n");
    return absl::OkStatus();
  }

  void FailOnIdleFaults() {
    constexpr int kMostListed = 20;
    Result& result = report_.result;
    int idle = 0;
    for (const auto& [rule, fired] : result.faults) {
      if (fired != 0 || ++idle > kMostListed) continue;
      result.ending = Ending::kFailed;
      result.cause = "error[fault-never-fired]";
      absl::StrAppend(&result.report, "fi_sim: ", result.cause, ": '", rule,
                      "' never fired, so it tested nothing\n");
    }
    if (idle > kMostListed) {
      absl::StrAppend(&result.report, "  and ", idle - kMostListed, " more\n");
    }
    if (idle > 0 && !trial_.settings.seeds && subject_.command_line) {
      report_.repeat = subject_.command_line(trial_.settings);
    }
  }

  Subject subject_;
  Trial trial_;
  absl::Duration calm_time_;
  Report report_;
};

}  // namespace

absl::StatusOr<Report> Hunt(const Subject& subject, const Settings& settings) {
  return Hunter(subject, settings).Run();
}

}  // namespace fisim::search
