#include "sim/tool/search/hunt.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "sim/tool/search/child.h"
#include "sim/tool/search/fit.h"
#include "sim/tool/search/progress.h"
#include "sim/tool/search/recording.h"
#include "sim/tool/search/saved.h"
#include "sim/tool/search/self_check.h"
#include "sim/tool/search/shrink.h"
#include "sim/tool/search/sweep.h"
#include "sim/watch/trace/kind.h"

namespace fisim::search {
namespace {

using choice::Choices;

constexpr size_t kStepBytesASecond = size_t{20} << 20;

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
    if (subject_.isolation == Isolation::kByRunner) {
      steps_ = std::make_unique<ScratchFile>(ScratchFile::kDisk);
      other_steps_ = std::make_unique<ScratchFile>(ScratchFile::kDisk);
      trial_.steps = steps_.get();
    }
  }

  absl::StatusOr<Report> Run() && {
    const absl::Time start = absl::Now();
    const Settings& settings = trial_.settings;
    absl::Status status = settings.seeds            ? Search()
                          : settings.replay.empty() ? RunOnce()
                                                    : Replay();
    if (!status.ok()) return status;
    report_.subject = subject_.name;
    report_.profile = absl::StrContains(settings.profile, '\n')
                          ? "recorded"
                          : settings.profile;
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
    Try(*std::move(pinned));
    Conclude();
    return absl::OkStatus();
  }

  absl::Status Replay() {
    Settings& settings = trial_.settings;
    const absl::StatusOr<Recording> recording =
        LoadRecording(settings.replay, other_steps_.get());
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
    trial_.follow = other_steps_.get();
    // The processes of a failure were killed at some point or other.
    trial_.exhaustive = recording->cause.empty() || recording->steps_cut;
    // Every process reads the steps before it can begin.
    const absl::Duration reading =
        other_steps_ ? absl::Seconds(other_steps_->size() / kStepBytesASecond)
                     : absl::ZeroDuration();
    trial_.timeout = settings.timeout.value_or(recording->timeout + reading);
    Try(recording->choices);
    CheckFit(*recording, std::exchange(report_.unreached, {}), report_.result);
    Conclude();
    return absl::OkStatus();
  }

  void Try(Choices pinned) {
    const Result& result = report_.result = subject_.run(trial_);
    report_.seed = trial_.settings.seed;
    if (result.ending != Ending::kSkipped && result.began &&
        !result.choices_cut) {
      report_.unreached = choice::Unreached(std::move(pinned), result.choices);
    }
  }

  void Conclude() {
    Keep();
    ShowHowToRepeat();
    if (!trial_.settings.trace.empty()) {
      if (saved_) saved_->Adopt(trial_.settings.trace);
    } else if (report_.failed() && report_.result.exact &&
               subject_.isolation != Isolation::kByRunner) {
      // Nobody expects a command to be run a second time.
      TraceFailure("");
    }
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
      Keep();
      ShowHowToRepeat();
      if (Repeatable()) TraceFailure(trace);
      return absl::OkStatus();
    }

    if (subject_.isolation != Isolation::kNone) {
      report_.timeout = trial_.timeout =
          trial_.settings.timeout.value_or(Generous(calm_time_));
      if (!trial_.settings.timeout)
        trial_.calm_operations = report_.result.operations;
    }
    absl::StatusOr<Swept> swept = Sweep(subject_, trial_);
    if (!swept.ok()) return swept.status();
    report_.search_time = absl::Now() - start - calm_time_;
    report_.seeds_run = swept->seeds_run;
    report_.result.Count(swept->totals);
    if (!swept->failing_seed) return absl::OkStatus();

    const std::vector<Warning> warnings = std::move(report_.result.warnings);
    report_.seed = trial_.settings.seed = swept->failing_seed;
    report_.result = std::move(swept->failure);
    steps_ = std::move(swept->steps);
    // Only a self-check needs the steps of the runs to come.
    trial_.steps = trial_.settings.self_check ? other_steps_.get() : nullptr;
    const bool alone = !swept->died || RecoverChoices();
    report_.result.warnings = warnings;
    Keep();
    if (!alone) {
      report_.shrink_note =
          "not shrunk: that seed does not fail on its own, so the failure "
          "depends on timing, or on what earlier seeds left in the process";
    } else if (report_.result.choices_cut) {
      report_.shrink_note =
          "not shrunk: it has more departures than there was room for";
    } else if (trial_.settings.shrink) {
      // With commands it takes a while, and an interruption must not lose this.
      if (subject_.isolation == Isolation::kByRunner) {
        absl::FPrintF(stderr, "fi_sim: shrinking seed %d: %s\n", *report_.seed,
                      report_.result.cause);
      }
      ShrinkFailure();
    }
    ShowHowToRepeat();
    TraceFailure(trace);
    return absl::OkStatus();
  }

  // Runs the failure once more, in its simplest form, for a picture of it.
  void TraceFailure(std::string path) {
    if (path.empty() && saved_) path = saved_->NewTracePath().value_or("");
    if (path.empty() || !report_.result.began) return;
    Trial trial = trial_;
    trial.quiet = true;
    trial.settings.trace = path;
    trial.timeout = RepeatTimeout();
    trial.steps = nullptr;
    if (report_.shrunk) {
      trial.settings.pin = choice::FormatPin(*report_.shrunk);
    } else {
      trial.follow = steps_.get();
      trial.exhaustive = report_.result.steps_cut;
    }
    if (!RunApart(trial).began || !util::IsKind(path, trace::kKind)) return;
    if (saved_) saved_->Adopt(path);
    report_.trace = std::move(path);
  }

  // Each run that repeats a timeout takes all of it, so those get less.
  absl::Duration RepeatTimeout() const {
    return report_.result.timed_out()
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

  bool Repeatable() const {
    return report_.failed() && report_.result.ending != Ending::kUnusable;
  }

  // Those of the run that is reported.
  Settings ItsSettings() const {
    Settings settings = trial_.settings;
    settings.seeds.reset();
    if (report_.result.timed_out())
      settings.timeout = report_.result.ended_after;
    return settings;
  }

  void ShowHowToRepeat() {
    if (!Repeatable() || !subject_.command_line) return;
    Settings shown = ItsSettings();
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

  // Saves a recording, if one is due.
  void Keep() {
    const Settings settings = ItsSettings();
    Result& result = report_.result;
    const bool due =
        settings.record.empty()
            ? Repeatable() && subject_.save_failures && settings.replay.empty()
            : result.ending == Ending::kPassed || Repeatable();
    if (!due || !result.began) return;
    const bool would_lose = result.steps_cut && steps_ && steps_->size() == 0 &&
                            util::IsKind(settings.record, Recording::kKind);
    absl::StatusOr<Saved> saved =
        would_lose ? absl::ResourceExhaustedError(
                         absl::StrCat("TMPDIR had no room for the steps, so ",
                                      settings.record, " is left as it was"))
                   : Saved::Save(Record(subject_.name, settings, result),
                                 steps_.get(), settings.record);
    if (saved.ok()) {
      saved_ = *std::move(saved);
      report_.recording = saved_->path();
    } else if (result.failed()) {
      // The failure matters more than its recording.
      absl::StrAppend(&result.report, "fi_sim: ", saved.status().message(),
                      "\n");
    } else {
      result = Unusable(saved.status().message());
    }
  }

  void FailOnIdleFaults() {
    constexpr int kMostListed = 20;
    Result& result = report_.result;
    int idle = 0;
    const auto fail = [&](const auto&... why) {
      result.Fail("error[fault-never-fired]");
      if (++idle <= kMostListed)
        absl::StrAppend(&result.report, "fi_sim: ", result.cause, ": ", why...,
                        "\n");
    };
    for (const auto& [rule, fired] : result.faults) {
      if (fired == 0) fail("'", rule, "' never fired, so it tested nothing");
    }
    for (const auto& [rank, had] : result.fault_ranks) {
      if (!had) fail("a fault names '", rank, "', which is no rank of the run");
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
  // Of the run that is reported, and of one that it follows or that comes
  // after.
  std::unique_ptr<ScratchFile> steps_;
  std::unique_ptr<ScratchFile> other_steps_;
  std::optional<Saved> saved_;
};

}  // namespace

absl::StatusOr<Report> Hunt(const Subject& subject, const Settings& settings) {
  return Hunter(subject, settings).Run();
}

}  // namespace fisim::search
