#include "sim/run/journal.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "sim/run/inquiry.h"
#include "sim/run/journal_reader.h"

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
  const auto reader = JournalReader::Create(directory).value();
  const auto run_and_die = [&] {
    const auto journal = Journal::Create(directory, "a").value();
    journal->operations() = 5;
    journal->NoteFault("crash\ta", 1);
    journal->NoteFinding({.rule = "bad"});
    raise(SIGKILL);
  };
  EXPECT_EXIT(run_and_die(), testing::KilledBySignal(SIGKILL), "");
  const auto other = Journal::Create(directory, "b").value();
  other->operations() = 2;
  other->NoteFault("crash\ta", 0);

  const Journals journals = reader->Finish();
  EXPECT_EQ(journals.progress.operations, 7);
  EXPECT_THAT(journals.faults, ElementsAre(Pair("crash\ta", 1)));
  EXPECT_THAT(journals.errors, ElementsAre(Pair("a", "error[bad]")));
}

TEST(Journal, AnErrorNeedsNoWrite) {
  const std::string directory = NewDirectory();
  const auto reader = JournalReader::Create(directory).value();
  const auto run_out_of_files = [&] {
    const auto journal = Journal::Create(directory, "a").value();
    const rlimit none{};
    setrlimit(RLIMIT_NOFILE, &none);
    journal->NoteFinding({.rule = "bad"});
    _exit(0);
  };
  EXPECT_EXIT(run_out_of_files(), testing::ExitedWithCode(0), "");
  const Journals journals = reader->Finish();
  EXPECT_THAT(journals.findings, testing::IsEmpty());
  EXPECT_THAT(journals.errors, ElementsAre(Pair("a", "error[bad]")));
}

TEST(Journal, ThoseThatHaveEndedTakeNoRoom) {
  const std::string directory = NewDirectory();
  const auto reader = JournalReader::Create(directory).value();
  const auto live = Journal::Create(directory, "a").value();
  for (int i = 0; i < 100; ++i)
    Journal::Create(directory, "a").value()->operations() = 1;
  EXPECT_EQ(reader->Poll(absl::ZeroDuration()).operations, 100);
  const std::filesystem::directory_iterator files(directory);
  EXPECT_LE(std::distance(begin(files), end(files)), 3);
  live->operations() = 1;
  EXPECT_EQ(reader->Finish().progress.operations, 101);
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
