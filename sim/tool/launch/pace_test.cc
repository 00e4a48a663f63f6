#include "sim/tool/launch/pace.h"

#include <gtest/gtest.h>

namespace fisim::launch {
namespace {

using absl::Milliseconds;
using absl::Seconds;

class PaceTest : public testing::Test {
 protected:
  // For that long, it makes one operation every `gap`.
  void Run(absl::Duration time, absl::Duration gap) {
    const absl::Duration end = pace_.now() + time;
    for (absl::Duration next = pace_.now() + gap; pace_.now() < end;) {
      const absl::Duration now = pace_.now() + Milliseconds(50);
      for (; next <= now; next += gap) ++operations_;
      pace_.Note(now, {1, operations_, operations_});
    }
  }
  void Stand(absl::Duration time) { Run(time, absl::InfiniteDuration()); }

  Pace pace_;
  uint64_t operations_ = 0;
};

TEST_F(PaceTest, ARunThatMovesToTheEndIsNoHang) {
  Run(Seconds(2), Milliseconds(1));
  EXPECT_EQ(pace_.Judge(Seconds(3), std::nullopt), Pace::kGoesOn);
  EXPECT_EQ(pace_.Judge(Seconds(2), std::nullopt), Pace::kMoving);
  EXPECT_EQ(pace_.OperationsPerSecond(), 1000);
}

TEST_F(PaceTest, NorIsOneThatPausesAsItAlwaysHas) {
  Run(Milliseconds(9900), Seconds(2));
  EXPECT_EQ(pace_.Judge(Seconds(9), std::nullopt), Pace::kMoving);
}

TEST_F(PaceTest, OneSlowStartDoesNotHideAHang) {
  Run(Milliseconds(100), Milliseconds(1));
  Stand(Seconds(3));
  Run(Milliseconds(100), Milliseconds(1));
  Stand(Seconds(1));
  EXPECT_EQ(pace_.Judge(Seconds(4), std::nullopt), Pace::kStill);
}

TEST_F(PaceTest, ASlowSeedOutlastsTheSearchsOwnTimeoutUntilItStops) {
  Run(Seconds(100), Seconds(1));
  EXPECT_EQ(pace_.Judge(Seconds(10), 200), Pace::kGoesOn);
  Stand(Seconds(5));
  EXPECT_EQ(pace_.Judge(Seconds(10), 200), Pace::kStill);
}

TEST_F(PaceTest, ALoopThatNeverEndsDoesNot) {
  Run(Seconds(30), Milliseconds(10));
  EXPECT_EQ(pace_.Judge(Seconds(10), 200), Pace::kMoving);
  Run(Seconds(270), Seconds(1));
  EXPECT_EQ(pace_.Judge(Seconds(10), 1'000'000), Pace::kMoving);
}

}  // namespace
}  // namespace fisim::launch
