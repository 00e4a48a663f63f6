// Each incident does what its author saw, and the run says why.

#include <string>
#include <utility>

#include "tests/cases/incidents.h"

namespace fisim::cases {
namespace {

// Runs a program calmly, and gives its outcome and result.
template <typename Result, typename Argument>
std::pair<Outcome, Result> Under(const char* profile,
                                 void (*program)(Fabric&, Argument, Result&),
                                 Argument argument) {
  Result result = {};
  Outcome outcome =
      RunCase([&](Fabric& fabric) { program(fabric, argument, result); },
              {.profile = profile});
  return {std::move(outcome), result};
}

TEST(MissingWriteCapability, OnGniEveryPostSucceedsAndNothingArrives) {
  const auto [outcome, tally] = Under("gni", WriteWithCqData, kMistaken);
  EXPECT_EQ(tally.accepted, kWrites);
  EXPECT_EQ(tally.first_refused, 0);
  EXPECT_EQ(tally.arrived, 0);
  EXPECT_TRUE(Says(
      outcome, {"error[op-outside-caps]", "fi_writemsg needs FI_WRITE",
                "incidents.cc:", "error[hang]", "FI_EOPNOTSUPP", "unread"}));
}

TEST(MissingWriteCapability, OnRxdTheWritesArriveAndAreStillReported) {
  const auto [outcome, tally] = Under("rxd", WriteWithCqData, kMistaken);
  EXPECT_EQ(tally.arrived, kWrites);
  EXPECT_FALSE(outcome.hung());
  EXPECT_TRUE(Says(outcome, {"error[op-outside-caps]", "FI_WRITE"}));
}

TEST(MissingWriteCapability, ByDefaultAQueueOf500RefusesPost501) {
  const auto [outcome, tally] = Under("default", WriteWithCqData, kCorrected);
  EXPECT_TRUE(outcome.passed()) << outcome;
  EXPECT_EQ(tally.first_refused, 501);
}

TEST(MissingWriteCapability, TheFixPassesOnGni) {
  const auto [outcome, tally] = Under("gni", WriteWithCqData, kCorrected);
  EXPECT_TRUE(outcome.passed()) << outcome;
  EXPECT_EQ(tally.arrived, kWrites);
}

TEST(ReceiveNamesTheWrongSource, SendsCompleteAndReceivesNeverDo) {
  for (const char* profile : {"default", "verbs-rxm", "rxd"}) {
    const auto [outcome, done] =
        Under(profile, SendBetweenOwnEndpoints, kMistaken);
    EXPECT_EQ(done.sends, 4) << profile;
    EXPECT_EQ(done.receives, 0) << profile;
    EXPECT_TRUE(Says(outcome, {"error[hang]", "only the source differs",
                               "solo/ep0", "not in", "761ff800000000"}));
  }
}

TEST(ReceiveNamesTheWrongSource, SocketsHidesIt) {
  EXPECT_EQ(
      Under("sockets", SendBetweenOwnEndpoints, kMistaken).second.receives, 4);
}

TEST(ReceiveNamesTheWrongSource, TagsWiderThanTheFormatAreReported) {
  EXPECT_TRUE(Says(Under("cxi", SendBetweenOwnEndpoints, kMistaken).first,
                   {"[tag-bits-reserved]", "mem_tag_format"}));
}

TEST(SomeSendsNeverComplete, AWrongTagLosesOneCompletionOnEachSide) {
  const auto [outcome, done] =
      Under("gni", SendFromThreads, Culprit::kWrongTag);
  EXPECT_EQ(done.sends, kThreadedSends - 1);
  EXPECT_EQ(done.receives, kThreadedSends - 1);
  EXPECT_TRUE(Says(outcome, {"error[hang]", "0x24", "0x25", "128"}));
}

TEST(SomeSendsNeverComplete, AFailedReceiveLeavesItsSenderWaiting) {
  const auto [outcome, done] =
      Under("gni", SendFromThreads, Culprit::kFailedReceive);
  EXPECT_EQ(done.sends, kThreadedSends - 1);
  EXPECT_EQ(done.receives, kThreadedSends - 1);
  EXPECT_TRUE(Says(outcome, {"error[hang]", "0x25", "fail trecv"}));
}

TEST(SomeSendsNeverComplete, AStuckSendBlocksAllBehindIt) {
  const auto [outcome, done] =
      Under("gni", SendFromThreads, Culprit::kStuckSend);
  EXPECT_LT(done.sends, kThreadedSends - 1);
  EXPECT_EQ(done.receives, done.sends);
  EXPECT_TRUE(Says(outcome, {"error[hang]", "0x25", "hold tsend", "behind"}));
}

TEST(SomeSendsNeverComplete, ABrokenThreadLevelIsFoundAndReplays) {
  const CaseBody body = [](Fabric& fabric) {
    Completions done;
    SendFromThreads(fabric, Culprit::kThreadLevel, done);
  };
  const SearchOutcome search =
      SearchCase(body, {.seeds = 20, .profile = "gni", .shrink = false});
  ASSERT_TRUE(search.failing_seed);
  EXPECT_TRUE(Says(search.outcome, {"error[thread-model-violated]"}));
  EXPECT_EQ(
      RunCase(body, {.seed = search.failing_seed, .profile = "gni"}).Report(),
      search.outcome.Report());
}

TEST(FirstResultIsLoopback, ReachesNoOtherHost) {
  const auto [outcome, domain] = Under("rxm-1.5", GreetAnotherHost, kMistaken);
  EXPECT_EQ(domain, "lo");
  EXPECT_TRUE(Says(outcome, {"error[hang]", "127.0.0.1", "loopback"}));
}

TEST(FirstResultIsLoopback, TheFixTakesTheFabricsInterface) {
  const auto [outcome, domain] = Under("rxm-1.5", GreetAnotherHost, kCorrected);
  EXPECT_EQ(domain, "ib0");
  EXPECT_TRUE(outcome.passed()) << outcome;
}

TEST(AtomicsFindNoProvider, TheFailedHintIsNamed) {
  EXPECT_TRUE(
      Says(RunCase(InForm(AskForAtomics, kMistaken), {.profile = "rxm-1.5"}),
           {"[getinfo-no-match]", "FI_ATOMIC", "requested", "offered"}));
  EXPECT_TRUE(RunCase(InForm(AskForAtomics, kCorrected), {.profile = "rxm-1.5"})
                  .passed());
}

TEST(ReplyToAddressZero, OnSocketsTheServerReceivesItsOwnReply) {
  const auto [outcome, receiver] =
      Under("sockets", ReplyToAClient, Slip::kRepliesToZero);
  EXPECT_EQ(receiver, "server");
  EXPECT_TRUE(outcome.hung());
}

TEST(ReplyToAddressZero, ByDefaultTheInventedAddressIsReported) {
  EXPECT_TRUE(Says(Under("default", ReplyToAClient, Slip::kRepliesToZero).first,
                   {"error[invalid-fi-addr]", "FI_AV_MAP"}));
}

TEST(PortInHostOrder, TheListenerOnTheSwappedPortIsPointedOut) {
  for (const char* profile : {"default", "sockets"}) {
    EXPECT_TRUE(Says(Under(profile, ReplyToAClient, Slip::kNoHtons).first,
                     {"58910", "port 7910", "htons"}));
  }
}

}  // namespace
}  // namespace fisim::cases
