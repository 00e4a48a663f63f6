// With a launcher of one process. //tests/hardware uses real ones.

#include "shim/cluster/supervise.h"

#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <string>

namespace fisim::cluster {
namespace {

using ::testing::HasSubstr;

class Alone final : public Launcher {
 public:
  int index() const override { return 0; }
  int size() const override { return 1; }

  absl::Status fence;

 private:
  absl::Status Put(const std::string& /*key*/,
                   absl::string_view bytes) override {
    EXPECT_LE(bytes.size(), kMaxBytes);
    return absl::OkStatus();
  }
  absl::Status Fence() override { return fence; }
  absl::StatusOr<std::string> Get(int /*process*/,
                                  const std::string& /*key*/) override {
    return "";
  }
};

shim::CaseResult RunAlone(Share share,
                          absl::Duration timeout = absl::Minutes(1)) {
  Alone launcher;
  return *Supervise(launcher, share, timeout);
}

TEST(Supervise, BringsBackAnOutcomeOfAnyLength) {
  const std::string message = std::string(20000, 'x') + '\0' + "end";
  const shim::CaseResult ended = RunAlone([&](shim::Peers& /*peers*/) {
    return shim::CaseResult{
        {.verdict = Verdict::kFailed, .failures = {{"a.cc", 7, message}}},
        {.cause = "a.cc:7", .faults = {{"hold tx", 2}}}};
  });
  EXPECT_EQ(ended.outcome.verdict, Verdict::kFailed);
  EXPECT_THAT(ended.outcome.failures,
              testing::ElementsAre(testing::FieldsAre("a.cc", 7, message)));
  EXPECT_EQ(ended.result.cause, "a.cc:7");
  EXPECT_EQ(ended.result.faults.at("hold tx"), 2);
}

TEST(Supervise, AWorkerThatDiesFailsTheCase) {
  const Outcome outcome = RunAlone([](shim::Peers& /*peers*/) {
                            raise(SIGKILL);
                            return shim::CaseResult();
                          }).outcome;
  EXPECT_EQ(outcome.verdict, Verdict::kFailed);
  EXPECT_THAT(outcome.Report(), HasSubstr("died of signal 9"));
}

shim::CaseResult NeverEnd(shim::Peers& /*peers*/) {
  while (true) pause();
}

TEST(Supervise, AWorkerThatNeverEndsIsAHang) {
  EXPECT_EQ(RunAlone(NeverEnd, absl::Milliseconds(20)).outcome.verdict,
            Verdict::kHung);
}

TEST(Supervise, GivesUpWithTheLauncher) {
  Alone launcher;
  launcher.fence = absl::UnavailableError("gone");
  EXPECT_EQ(Supervise(launcher, NeverEnd, absl::Minutes(1)).status(),
            launcher.fence);
}

}  // namespace
}  // namespace fisim::cluster
