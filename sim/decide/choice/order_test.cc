#include "sim/decide/choice/order.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>

#include "absl/strings/str_cat.h"

namespace fisim::choice {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

std::string NewTape(size_t max_bytes) {
  static int count = 0;
  std::string path = absl::StrCat(testing::TempDir(), "tape", ++count);
  EXPECT_TRUE(util::Tape::Create(path, max_bytes).ok());
  return path;
}

struct Process final : Order::Listener {
  explicit Process(size_t tape_bytes = 1 << 20) : path(NewTape(tape_bytes)) {}

  void OnDivergence(absl::string_view how) override {
    divergence = std::string(how);
  }
  bool AnyDivergence() const override { return other_diverged; }

  void Note(const char* actor, Step::Kind kind, const char* what) {
    order.Note(order.ActorNamed(actor), kind, {{{order.Define(what)}}});
  }
  void Exit() { order.Note(order.ActorNamed("a"), Step::kEnd, {}); }
  void Wait(uint64_t seconds) {
    now_ms += 1000 * seconds;
    order.CheckPatience();
  }
  // Returns whether they are all.
  bool Steps(std::string& text) const {
    return Transcribe(path, [&](absl::string_view more) {
      absl::StrAppend(&text, more);
      return true;
    });
  }

  std::string divergence;
  bool other_diverged = false;
  RunClock now_ms = 0;
  const std::string path;
  util::Tape tape{path};
  Tally tally;
  Order order{*this, now_ms, tape, tally, ""};
};

void Serve(Process& process) {
  process.Note("a/ep0", Step::kPost, "fi_recv");
  process.order.NoteEmptyPoll(process.order.ActorNamed("a/cq0"));
  process.now_ms += 60'000;
  process.Note("a/ep0", Step::kTake, "b#1");
  process.Note("a/cq0", Step::kRead, "ep0#1");
}

class OrderTest : public testing::Test {
 protected:
  void Follow(bool exhaustive) {
    std::string text = "order \"ab/ep0\"\n- post 0 0 0 another process's\n";
    EXPECT_TRUE(recorded_.Steps(text));
    const std::string path = recorded_.path + ".steps";
    std::ofstream(path) << text;
    EXPECT_TRUE(replay_.order.Follow("a", path, exhaustive).ok());
  }
  void FollowWholeRun() {
    Serve(recorded_);
    recorded_.Exit();
    Follow(/*exhaustive=*/true);
  }

  Process recorded_;
  Process replay_;
};

TEST_F(OrderTest, StepsAreSpelledOnlyWhenRead) {
  Serve(recorded_);
  Order& order = recorded_.order;
  const TextId text =
      order.Define(absl::StrCat(Phrase::kDecimal, "+0x", Phrase::kHex));
  order.Note(order.ActorNamed("a/cq0"), Step::kRead,
             {{{text, 300, UINT64_MAX}, {text}}});
  recorded_.Exit();
  std::string steps;
  EXPECT_TRUE(recorded_.Steps(steps));
  EXPECT_EQ(steps, R"(order "a"
- end 3 0 0
order "a/cq0"
- read 1 1 60 ep0#1
- read 2 0 0 300+0xffffffffffffffff 0+0x0
order "a/ep0"
- post 0 0 0 fi_recv
- take 1 0 60 b#1
)");
}

TEST_F(OrderTest, AFullTapeKeepsItsStartAndSaysSo) {
  Process process(256 << 10);
  for (int i = 0; !process.order.idle(); ++i) {
    ASSERT_LT(i, 100'000);
    process.Note("a/ep0", Step::kPost, "fi_recv");
  }
  std::string steps;
  EXPECT_FALSE(process.Steps(steps));
  EXPECT_THAT(steps, HasSubstr("- post 1000 0 0 fi_recv\n"));
}

TEST_F(OrderTest, TheSameStepsFit) {
  FollowWholeRun();
  Order& order = replay_.order;
  EXPECT_FALSE(order.Due(*order.Next(order.ActorNamed("a/cq0"))));
  Serve(replay_);
  EXPECT_TRUE(replay_.tally.must_exit);
  replay_.Exit();
  EXPECT_EQ(replay_.divergence, "");
  EXPECT_FALSE(order.following());
  EXPECT_FALSE(replay_.tally.must_exit);
}

TEST_F(OrderTest, AnotherStepIsADivergence) {
  FollowWholeRun();
  replay_.Note("a/ep0", Step::kPost, "fi_send");
  EXPECT_THAT(replay_.divergence,
              StartsWith("in this run, a/ep0 posts fi_send; in the recording, "
                         "a/ep0 posts fi_recv"));
  EXPECT_FALSE(replay_.order.following());
}

TEST_F(OrderTest, SoIsAnEarlyExit) {
  FollowWholeRun();
  replay_.Exit();
  EXPECT_THAT(replay_.divergence,
              HasSubstr("a exits; in the recording, a/ep0 posts fi_recv"));
}

TEST_F(OrderTest, AProcessThatWasKilledMayGetFurther) {
  Serve(recorded_);
  Follow(/*exhaustive=*/false);
  Serve(replay_);
  Serve(replay_);
  EXPECT_EQ(replay_.divergence, "");
}

TEST_F(OrderTest, WaitsLongerWhereTheRecordingWaitedLong) {
  FollowWholeRun();
  replay_.Note("a/ep0", Step::kPost, "fi_recv");
  replay_.Wait(200);
  EXPECT_TRUE(replay_.order.following());
  replay_.Wait(200);
  EXPECT_THAT(replay_.divergence, HasSubstr("a/ep0 takes in b#1"));
}

TEST_F(OrderTest, StopsQuietlyOnceAnotherProcessHasDiverged) {
  FollowWholeRun();
  replay_.other_diverged = true;
  replay_.Wait(1);
  EXPECT_FALSE(replay_.order.following());
  EXPECT_EQ(replay_.divergence, "");
}

}  // namespace
}  // namespace fisim::choice
