#include "sim/api/lock.h"

#include <gtest/gtest.h>

#include <thread>
#include <vector>

namespace fisim::api {
namespace {

TEST(LockTest, ExcludesWhileItsBiasComesAndGoes) {
  // Runs of turns that are long enough to win the bias, and others that end
  // it in the middle of those.
  constexpr uint64_t kBursts = 40;
  constexpr uint64_t kTurns[] = {20000, 3000, 1};
  Lock lock;
  volatile uint64_t count = 0;
  uint64_t expected = 0;
  std::vector<std::thread> threads;
  for (const uint64_t turns : kTurns) {
    expected += kBursts * turns;
    threads.emplace_back([&lock, &count, turns] {
      for (uint64_t burst = 0; burst < kBursts; ++burst) {
        for (uint64_t turn = 0; turn < turns; ++turn) {
          const std::lock_guard hold(lock);
          count = count + 1;
        }
        std::this_thread::sleep_for(std::chrono::microseconds(200));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(count, expected);
}

TEST(LockTest, TryLockFailsWhileAnyThreadHoldsIt) {
  Lock lock;
  lock.lock();
  EXPECT_FALSE(lock.try_lock());
  std::thread([&] { EXPECT_FALSE(lock.try_lock()); }).join();
  lock.unlock();
  std::thread([&] {
    ASSERT_TRUE(lock.try_lock());
    lock.unlock();
  }).join();
}

TEST(LockTest, ASharedBiasShowsWhenItsHolderIsInside) {
  Bias shared(ThisThread());
  Lock lock(&shared);
  std::thread([&] {  // This ends the bias.
    const std::lock_guard hold(lock);
    EXPECT_FALSE(shared.inside);
  })
      .join();
  // Through the mutex at first, and then by bias again.
  for (int turn = 0; turn < 3000; ++turn) {
    lock.lock();
    ASSERT_TRUE(shared.inside) << turn;
    lock.unlock();
    ASSERT_FALSE(shared.inside) << turn;
  }
}

}  // namespace
}  // namespace fisim::api
