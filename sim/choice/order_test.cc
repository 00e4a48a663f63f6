#include "sim/choice/order.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace fisim::choice {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

struct Process final : Order::Listener {
  void OnStep(absl::string_view actor, absl::string_view step) override {
    orders[std::string(actor)].emplace_back(step);
  }
  void OnDivergence(absl::string_view how) override {
    divergence = std::string(how);
  }
  bool AnyDivergence() const override { return other_diverged; }
  absl::Duration Now() const override { return now; }

  Orders orders;
  std::string divergence;
  bool other_diverged = false;
  absl::Duration now;
  Order order{*this};
};

void Serve(Process& process) {
  process.order.Note("a/ep0", Step::kPost, "fi_recv");
  process.order.NoteEmptyPoll("a/cq0");
  process.now += absl::Seconds(60);
  process.order.Note("a/ep0", Step::kTake, "b#1");
  process.order.Note("a/cq0", Step::kRead, "ep0#1");
  process.order.Note("a", Step::kEnd, "");
}

class OrderTest : public testing::Test {
 protected:
  OrderTest() {
    Serve(recorded_);
    recorded_.orders["ab/ep0"] = {"another process's"};
    EXPECT_TRUE(replay_.order.Follow("a", recorded_.orders).ok());
  }

  Process recorded_;
  Process replay_;
};

TEST_F(OrderTest, TheSameStepsFit) {
  EXPECT_THAT(recorded_.orders["a/cq0"], ElementsAre("read 1 1 60 ep0#1"));
  EXPECT_FALSE(replay_.order.Due(*replay_.order.Next("a/cq0")));
  Serve(replay_);
  EXPECT_EQ(replay_.divergence, "");
  EXPECT_FALSE(replay_.order.following());
}

TEST_F(OrderTest, AnotherStepIsADivergence) {
  replay_.order.Note("a/ep0", Step::kPost, "fi_send");
  EXPECT_THAT(replay_.divergence,
              StartsWith("in this run, a/ep0 posts fi_send; in the recording, "
                         "a/ep0 posts fi_recv"));
  EXPECT_EQ(replay_.order.Next("a/cq0"), nullptr);
}

TEST_F(OrderTest, SoIsAnEarlyExit) {
  replay_.order.Note("a", Step::kEnd, "");
  EXPECT_THAT(replay_.divergence,
              HasSubstr("a exits; in the recording, a/ep0 posts fi_recv"));
}

TEST_F(OrderTest, WaitsLongerWhereTheRecordingWaitedLong) {
  replay_.order.Note("a/ep0", Step::kPost, "fi_recv");
  replay_.now += absl::Seconds(200);
  replay_.order.CheckPatience();
  EXPECT_TRUE(replay_.order.following());
  replay_.now += absl::Seconds(200);
  replay_.order.CheckPatience();
  EXPECT_THAT(replay_.divergence, HasSubstr("a/ep0 takes in b#1"));
}

TEST_F(OrderTest, StopsQuietlyOnceAnotherProcessHasDiverged) {
  replay_.other_diverged = true;
  replay_.order.CheckPatience();
  EXPECT_FALSE(replay_.order.following());
  EXPECT_EQ(replay_.divergence, "");
}

}  // namespace
}  // namespace fisim::choice
