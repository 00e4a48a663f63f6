#include "sim/run/journal.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>
#include <cstdlib>

#include "sim/run/inquiry.h"

namespace fisim::run {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;
using ::testing::UnorderedElementsAre;

std::string NewDirectory() {
  std::string path = testing::TempDir() + "/run-XXXXXX";
  return mkdtemp(path.data());
}

TEST(Journal, AKilledProcessLosesNothing) {
  const std::string directory = NewDirectory();
  const auto run_and_die = [&] {
    const auto journal = Journal::Create(directory, "a").value();
    journal->operations() = 5;
    journal->NoteFault("crash\ta", 1);
    for (int i = 0; i < 5000; ++i) journal->NoteStep("a/ep0", "post");
    raise(SIGKILL);
  };
  EXPECT_EXIT(run_and_die(), testing::KilledBySignal(SIGKILL), "");
  const auto other = Journal::Create(directory, "b").value();
  other->operations() = 2;
  other->NoteFault("crash\ta", 0);

  const Journals journals = ReadJournals(directory);
  EXPECT_EQ(journals.operations, 7);
  EXPECT_THAT(journals.faults, ElementsAre(Pair("crash\ta", 1)));
  EXPECT_EQ(journals.orders.at("a/ep0").size(), 5000);
}

TEST(Journal, ALaterProcessOfTheSameNameFollowsItsOwnOrder) {
  const std::string recorded = NewDirectory();
  Journal::Create(recorded, "a").value()->NoteStep("a/ep0", "first");
  Journal::Create(recorded, "a").value()->NoteStep("a/ep0", "second");
  const std::string replay = NewDirectory();
  ASSERT_TRUE(WriteOrdersToFollow(replay, ReadJournals(recorded).orders).ok());
  for (const char* step : {"first", "second"}) {
    const auto journal = Journal::Create(replay, "a").value();
    EXPECT_THAT(journal->OrdersToFollow()->value().at("a/ep0"),
                ElementsAre(step));
  }
}

TEST(Inquiry, HearsEachLiveProcessOfTheJobAndNoOther) {
  const std::string job = NewDirectory();
  const std::string long_answer(1 << 20, 'x');
  auto gone = Respondent::Start(job, [](Question) { return "gone"; }).value();
  const auto first =
      Respondent::Start(job, [](Question) { return "short"; }).value();
  const auto second =
      Respondent::Start(job, [&](Question) { return long_answer; }).value();
  const auto other =
      Respondent::Start(job + "2", [](Question) { return "other"; }).value();
  gone.reset();
  EXPECT_THAT(AskJob(job).texts, UnorderedElementsAre("short", long_answer));
}

}  // namespace
}  // namespace fisim::run
