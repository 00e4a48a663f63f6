#include "sim/run/settings.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>

namespace fisim::run {
namespace {

using ::testing::HasSubstr;

class SettingsTest : public testing::Test {
 protected:
  SettingsTest() { Clear(); }
  ~SettingsTest() override { Clear(); }

  static void Clear() {
    for (const Setting& setting : AllSettings()) {
      unsetenv(setting.Variable().c_str());
    }
  }
};

TEST_F(SettingsTest, FlagsOutrankVariablesAndEmptyVariablesAreUnset) {
  setenv("FI_SIM_SEED", "41 ", 1);
  setenv("FI_SIM_CHECK", "Off", 1);
  setenv("FI_SIM_TIMEOUT", "1.5", 1);
  setenv("FI_SIM_SEEDS", "", 1);
  const Settings settings = SettingsFromEnvironment().value();
  EXPECT_EQ(settings.seed, 41);
  EXPECT_FALSE(settings.check);
  EXPECT_EQ(settings.timeout, absl::Milliseconds(1500));
  EXPECT_EQ(settings.seeds, std::nullopt);
  EXPECT_EQ(SettingsFromFlags({{"seed", "7"}})->seed, 7);
}

TEST_F(SettingsTest, AProfileIsImpliedUnlessGiven) {
  EXPECT_EQ(SettingsFromFlags({})->profile, "default");
  EXPECT_EQ(SettingsFromFlags({{"seeds", "9"}})->profile, "strict");
  EXPECT_EQ(SettingsFromFlags({{"seeds", "9"}, {"as", "gni"}})->profile, "gni");
  EXPECT_EQ(
      SettingsFromFlags({{"seeds", "9"}, {"profile", "default"}})->profile,
      "default");
}

TEST_F(SettingsTest, ABadValueIsNamed) {
  for (const auto& [name, text] : {std::pair("seed", "-1"),
                                   {"seed", "18446744073709551616"},
                                   {"check", "2"},
                                   {"timeout", "0"},
                                   {"timeout", "soon"},
                                   {"shard", "2/2"}}) {
    EXPECT_THAT(
        SettingsFromFlags({{name, text}}).status().ToString(),
        HasSubstr(std::string("--") + name + ": '" + text + "' is not"));
  }
  EXPECT_FALSE(SettingsFromFlags({{"seeds", "0"}}).ok());
  EXPECT_FALSE(SettingsFromFlags({{"seeds", "2"}, {"replay", "x"}}).ok());
  setenv("FI_SIM_SEED", "x", 1);
  EXPECT_THAT(SettingsFromEnvironment().status().ToString(),
              HasSubstr("FI_SIM_SEED: 'x'"));
}

TEST_F(SettingsTest, ALineThatRepeatsARunIsSafeInAShell) {
  const Settings settings{.seed = 41,
                          .profile = "gni",
                          .faults = "drop from='$(a)'",
                          .trace = "left out",
                          .check = false};
  EXPECT_EQ(AsVariables(settings),
            R"(FI_SIM_SEED=41 FI_SIM_PROFILE=gni )"
            R"x(FI_SIM_FAULTS='drop from='\''$(a)'\''' FI_SIM_CHECK=0)x");
  EXPECT_EQ(AsFlags({.faults = "drop\nfail", .check = false}),
            R"(--faults $'drop\nfail' --no-check)");
}

}  // namespace
}  // namespace fisim::run
