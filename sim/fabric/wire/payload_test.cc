#include "sim/fabric/wire/payload.h"

#include <gtest/gtest.h>

#include <numeric>
#include <random>
#include <vector>

namespace fisim::wire {
namespace {

// Cuts `bytes` into segments, some of them empty.
std::vector<iovec> Cut(std::vector<uint8_t>& bytes, std::mt19937_64& random) {
  std::vector<iovec> segments;
  for (size_t done = 0; done < bytes.size();) {
    const size_t length = std::min<size_t>(random() % 48, bytes.size() - done);
    segments.push_back({bytes.data() + done, length});
    done += length;
  }
  return segments;
}

TEST(CopyTest, MovesJustTheBytesNamedHoweverTheyAreCut) {
  constexpr size_t kBytes = 64;
  std::mt19937_64 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::vector<uint8_t> source(kBytes);
    std::iota(source.begin(), source.end(), 1);
    std::vector<uint8_t> target(kBytes);
    const size_t count = random() % (kBytes + 1);
    const size_t from = random() % (kBytes - count + 1);
    const size_t to = random() % (kBytes - count + 1);
    std::vector<uint8_t> expected = target;
    std::copy_n(source.data() + from, count, expected.data() + to);

    Copy(Cut(target, random).data(), to,
         {Cut(source, random).data(), from, count});
    ASSERT_EQ(target, expected) << "round " << round;
  }
}

TEST(PayloadTest, EveryPartOfALoanIsWithdrawnWithIt) {
  Loan loan;
  const Payload part =
      Payload{nullptr, 0, 8, &loan, loan.generation}.Part(2, 4);
  EXPECT_FALSE(part.Withdrawn());
  ++loan.generation;
  EXPECT_TRUE(part.Withdrawn());
}

TEST(Payload, LostDataBecomesZeros) {
  api::ArmGuards();
  const iovec nowhere{nullptr, 100};
  std::vector<uint8_t> ours(100, 7);
  Copy(ours.data(), {&nowhere, 0, 100});
  EXPECT_EQ(ours, std::vector<uint8_t>(100, 0));
}

}  // namespace
}  // namespace fisim::wire
