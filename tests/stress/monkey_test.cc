#include "tests/stress/monkey.h"

#include "tests/stress/scale.h"

namespace fisim::stress {
namespace {

TEST(Monkey, NeverCrashesTheProviderNorLeavesAnObjectStuck) {
  constexpr int kSteps = 1200;
  const uint64_t runs = Amount(150, 20000);
  uint64_t completions = 0;
  uint64_t connections = 0;
  for (uint64_t run = 1; run <= runs; ++run) {
    const Outcome outcome = RunCase(
        [&](Fabric& fabric) {
          fabric.Suppress("*");
          fabric.profile().unexpected_messages = 4;
          fabric.profile().truncation_disconnects = run % 5 == 0;
          fabric.profile().bad_key_disconnects = run % 7 == 0;
          fabric.Rank("monkey", [&](Rank& self) {
            Monkey monkey(self, run);
            for (int step = 0; step < kSteps; ++step) monkey.Step();
            EXPECT_EQ(monkey.CleanUp(), 0);
            completions += monkey.completions();
            connections += monkey.connections();
          });
          fabric.Run();
        },
        {.seed = run % 2 == 0 ? std::optional(run) : std::nullopt});
    ASSERT_TRUE(outcome.passed()) << "run " << run << ": " << outcome;
  }
  // Or else it has only ever been refused.
  EXPECT_GT(completions, 10 * runs);
  EXPECT_GT(connections, runs);
}

}  // namespace
}  // namespace fisim::stress
