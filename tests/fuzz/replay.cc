// Runs a target over the inputs in $INPUTS. Its parser must refuse those whose
// names start with "bad", and accept the others.

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <string>

#include "sim/util/file.h"
#include "tests/fuzz/fuzz.h"

namespace fisim::fuzz {
namespace {

namespace fs = std::filesystem;

TEST(Fuzz, KeptInputs) {
  const char* directory = std::getenv("INPUTS");
  ASSERT_NE(directory, nullptr);
  ASSERT_FALSE(fs::is_empty(directory));
  for (const auto& entry : fs::directory_iterator(directory)) {
    const fs::path& path = entry.path();
    std::cerr << path << "\n";  // In case of a crash.
    const absl::StatusOr<std::string> text = util::ReadFile(path, SIZE_MAX);
    ASSERT_TRUE(text.ok()) << text.status();
    EXPECT_EQ(Try(*text), !path.filename().string().starts_with("bad")) << path;
  }
}

}  // namespace
}  // namespace fisim::fuzz
