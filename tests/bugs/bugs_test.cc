// A search finds each planted bug and cuts it down, and leaves its fix alone.

#include "tests/bugs/bugs.h"

#include <ostream>

namespace fisim::bugs {

void PrintTo(const Bug& bug, std::ostream* out) { *out << bug.name; }

namespace {

using cases::InForm;

using Planted = testing::TestWithParam<Bug>;

TEST_P(Planted, PassesACalmRun) {
  const Outcome outcome = RunCase(InForm(GetParam().program, cases::kMistaken),
                                  {.profile = "strict"});
  EXPECT_TRUE(outcome.passed()) << outcome;
}

TEST_P(Planted, IsFoundAndShrunk) {
  const SearchOutcome search =
      SearchCase(InForm(GetParam().program, cases::kMistaken), {.seeds = 100});
  ASSERT_TRUE(search.failing_seed);
  EXPECT_GE(search.departures.size(), 1);
  EXPECT_LE(search.departures.size(), 5)
      << testing::PrintToString(search.departures);
}

TEST_P(Planted, TheFixSurvivesSeeds) {
  EXPECT_TRUE(cases::NoSeedFailed(SearchCase(
      InForm(GetParam().program, cases::kCorrected), {.seeds = 50})));
}

// As the environment says: on any seeds, and on a real provider.
TEST_P(Planted, TheFixPasses) {
  fisim::Test(InForm(GetParam().program, cases::kCorrected));
}

INSTANTIATE_TEST_SUITE_P(Bugs, Planted, testing::ValuesIn(AllBugs()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace fisim::bugs
