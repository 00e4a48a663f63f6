#include "sim/decide/schedule/os_threads.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "sim/decide/schedule/test_network.h"

namespace fisim::schedule {
namespace {

TEST(OsThreads, RanksRunAtOnceAndOwnTheirThreads) {
  const auto runner = NewOsThreads(absl::Minutes(1));
  std::atomic<RankId> seen = RankId::kMain;
  const Ending ending = TestNetwork().Run(
      *runner,
      {[&] {
         while (seen == RankId::kMain) continue;
       },
       [&] { std::thread([&] { seen = runner->CurrentRank(); }).join(); }});
  EXPECT_EQ(ending.how, Ending::kFinished);
  EXPECT_EQ(seen, RankId{2});
  EXPECT_NE(ending.inexact_because, "");
}

TEST(OsThreads, AHangStopsThreadsWhereverTheyAre) {
  const auto runner = NewOsThreads(absl::Milliseconds(20));
  std::atomic<uint64_t> spins = 0;
  std::mutex mutex;
  std::condition_variable never;
  const Ending ending =
      TestNetwork().Run(*runner, {[&] {
                                    for (;;) ++spins;
                                  },
                                  [] {
                                    for (;;) pause();
                                  },
                                  [&] {
                                    std::unique_lock lock(mutex);
                                    never.wait(lock, [] { return false; });
                                  }});
  EXPECT_EQ(ending.how, Ending::kHung);
  EXPECT_THAT(ending.waiters, testing::SizeIs(3));
  EXPECT_TRUE(runner->WasInterrupted(RankId{1}));
  const uint64_t before = spins;
  usleep(10'000);
  EXPECT_EQ(spins, before);
}

}  // namespace
}  // namespace fisim::schedule
