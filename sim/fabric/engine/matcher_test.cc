#include "sim/fabric/engine/matcher.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace fisim::engine {
namespace {

constexpr int kSteps = 4000;

// Few enough tags, masks and sources that many entries compete.
class Draw {
 public:
  explicit Draw(uint64_t seed) : random_(seed) {}

  uint64_t Below(uint64_t n) { return random_() % n; }
  wire::Header Message() {
    return {.source = wire::Location{1 + Below(3)}, .tag = Below(64)};
  }
  Pattern AnyPattern() {
    // More shapes than there are indexes of messages.
    constexpr uint64_t kMasks[] = {0, 0, 0, 0, 1, 2, 4, 0x30, ~uint64_t{0}};
    return {Below(64), kMasks[Below(std::size(kMasks))],
            wire::Location{Below(4)}};
  }

 private:
  std::mt19937_64 random_;
};

class MatcherTest : public testing::TestWithParam<uint64_t> {
 protected:
  Draw draw_{GetParam()};
};

TEST_P(MatcherTest, AMessageMeetsTheOldestReceiveThatFits) {
  Pool<Receive> pool;
  PostedReceives posted;
  std::vector<Receive*> model;
  const auto remove = [&](Receive& receive) {
    posted.Remove(receive);
    std::erase(model, &receive);
    pool.Return(receive);
  };
  for (int step = 0; step < kSteps; ++step) {
    // The queue grows for half of the run, and then drains.
    if (draw_.Below(10) < (step < kSteps / 2 ? 6 : 3)) {
      Receive& receive = pool.Take();
      receive.pattern = draw_.AnyPattern();
      posted.Add(receive);
      model.push_back(&receive);
    } else if (!model.empty() && draw_.Below(8) == 0) {
      remove(*model[draw_.Below(model.size())]);
    } else {
      const wire::Header message = draw_.Message();
      const auto oldest = std::ranges::find_if(model, [&](const Receive* each) {
        return each->pattern.Matches(message);
      });
      Receive* found = posted.Find(message);
      ASSERT_EQ(found, oldest == model.end() ? nullptr : *oldest)
          << "step " << step;
      if (found != nullptr) remove(*found);
    }
  }
}

TEST_P(MatcherTest, AReceiveMeetsTheOldestMessageThatFits) {
  Pool<Packet> pool;
  UnexpectedMessages unexpected;
  std::vector<Packet*> model;
  for (int step = 0; step < kSteps; ++step) {
    if (draw_.Below(10) < (step < kSteps / 2 ? 6 : 3)) {
      Packet& message = pool.Take();
      message.header = draw_.Message();
      unexpected.Add(message);
      model.push_back(&message);
      continue;
    }
    const Pattern pattern = draw_.AnyPattern();
    const auto oldest = std::ranges::find_if(model, [&](const Packet* each) {
      return pattern.Matches(each->header);
    });
    Packet* found = unexpected.Find(pattern);
    ASSERT_EQ(found, oldest == model.end() ? nullptr : *oldest)
        << "step " << step;
    // A peek leaves it there.
    if (found == nullptr || draw_.Below(8) == 0) continue;
    unexpected.Remove(*found);
    model.erase(oldest);
    pool.Return(*found);
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, MatcherTest, testing::Range<uint64_t>(1, 9));

TEST(PoolTest, AHandleDiesWithItsRecordsReturn) {
  Pool<Delivery> pool;
  Delivery& first = pool.Take();
  const uint64_t handle = first.handle();
  EXPECT_EQ(pool.Find(handle), &first);
  pool.Return(first);
  EXPECT_EQ(&pool.Take(), &first);
  EXPECT_EQ(pool.Find(handle), nullptr);
  EXPECT_EQ(pool.Find(0), nullptr);
}

}  // namespace
}  // namespace fisim::engine
