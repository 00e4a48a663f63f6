#include "sim/tool/launch/family.h"

#include <gtest/gtest.h>

#include <string>
#include <vector>

namespace fisim::launch {
namespace {

TEST(Family, EachProgramStartsWithNoSignalHeld) {
  const std::vector<std::string> command = {"grep", "-q", "^SigBlk:.0*$",
                                            "/proc/self/status"};
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  for (int turn = 1; turn <= 2; ++turn) {
    Family family;
    ASSERT_TRUE(family.Start(command).ok());
    family.Await(absl::InfiniteDuration());
    EXPECT_EQ(family.wait_status(), 0) << "turn " << turn;
  }
}

}  // namespace
}  // namespace fisim::launch
