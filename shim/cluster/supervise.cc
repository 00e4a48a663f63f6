#include "shim/cluster/supervise.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace fisim::cluster {
namespace {

// Once the case is lost, how long the other workers have to say what they saw.
constexpr absl::Duration kGrace = absl::Seconds(2);
// Quiet rounds grow longer, so that a hang is no load on the launcher.
constexpr absl::Duration kShortestRound = absl::Microseconds(200);
constexpr absl::Duration kLongestRound = absl::Milliseconds(50);

// A hang in one process is often only what a failure in another led to.
int Gravity(Verdict verdict) {
  constexpr Verdict kOrder[] = {Verdict::kPassed, Verdict::kSkipped,
                                Verdict::kHung, Verdict::kFailed};
  return static_cast<int>(std::ranges::find(kOrder, verdict) - kOrder);
}

void Merge(shim::CaseResult ended, shim::CaseResult& all) {
  Outcome& part = ended.outcome;
  Outcome& whole = all.outcome;
  if (Gravity(part.verdict) > Gravity(whole.verdict)) {
    whole.verdict = part.verdict;
    whole.skip_reason = std::move(part.skip_reason);
    all.result.cause = std::move(ended.result.cause);
  }
  if (whole.replay.empty()) whole.replay = std::move(part.replay);
  whole.hang_report += part.hang_report;
  // What the body of the case does, it does in every process.
  const size_t earlier = whole.failures.size();
  for (Outcome::Failure& failure : part.failures) {
    const bool known = std::ranges::any_of(
        std::span(whole.failures).first(earlier), [&](const auto& other) {
          return other.line == failure.line && other.message == failure.message;
        });
    if (!known) whole.failures.push_back(std::move(failure));
  }
}

void Merge(const Frame& frame, shim::CaseResult& whole) {
  if (frame.kind == Frame::kEnd) {
    Merge(ResultOf(frame), whole);
  } else if (frame.kind == Frame::kFired) {
    whole.result.faults[frame.fields[0]] += std::stoull(frame.fields[1]);
  } else {
    testing::Test::RecordProperty(frame.fields[0], frame.fields[1]);
  }
}

}  // namespace

absl::StatusOr<shim::CaseResult> Supervise(Launcher& launcher, Share share,
                                           absl::Duration timeout) {
  const absl::Time start = absl::Now();
  Worker worker(share, launcher.index(), launcher.size());
  shim::CaseResult whole;
  Outcome& outcome = whole.outcome;
  absl::Time give_up = absl::InfiniteFuture();
  absl::Duration round = kShortestRound;
  std::string unsent;
  std::vector<std::string> streams(launcher.size());

  for (int running = launcher.size(); running > 0;) {
    if (absl::Now() > give_up) {
      worker.Stop();
    } else if (absl::Now() > start + timeout) {
      worker.Stop(absl::StrCat("was still running after ",
                               absl::FormatDuration(timeout),
                               " (FI_SIM_TIMEOUT), and was killed"));
    }
    unsent += worker.Listen(unsent.empty() ? round : absl::ZeroDuration());
    const auto heard = launcher.Exchange(unsent.substr(0, Launcher::kMaxBytes));
    if (!heard.ok()) return heard.status();
    unsent.erase(0, Launcher::kMaxBytes);

    round = std::min(round * 1.5, kLongestRound);
    for (int process = 0; process < launcher.size(); ++process) {
      if (!(*heard)[process].empty()) round = kShortestRound;
      streams[process] += (*heard)[process];
      while (const std::optional<Frame> frame = TakeFrame(streams[process])) {
        if (frame->kind == Frame::kEnd) --running;
        if (frame->kind != Frame::kShare) {
          Merge(*frame, whole);
        } else if (process != launcher.index()) {
          worker.Tell(*frame);
        }
      }
    }
    if (!outcome.passed()) give_up = std::min(give_up, absl::Now() + kGrace);
  }
  outcome.elapsed = absl::Now() - start;
  return whole;
}

}  // namespace fisim::cluster
