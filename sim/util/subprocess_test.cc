#include "sim/util/subprocess.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <stdexcept>

namespace fisim::util {
namespace {

constexpr absl::Duration kForever = absl::InfiniteDuration();

TEST(Subprocess, TalksAndEnds) {
  const auto child = *Subprocess::Start([](int socket) {
    char code = 0;
    if (read(socket, &code, 1) == 1) _exit(code);
  });
  EXPECT_FALSE(child->Await(absl::Milliseconds(1)));
  ASSERT_EQ(write(child->socket(), "\7", 1), 1);
  ASSERT_TRUE(child->Await(absl::Minutes(10)));
  EXPECT_EQ(child->wait_status(), W_EXITCODE(7, 0));
}

TEST(Subprocess, AnExceptionEndsTheChild) {
  const auto child =
      *Subprocess::Start([](int) { throw std::runtime_error("planted"); });
  ASSERT_TRUE(child->Await(kForever));
  const int status = *child->wait_status();
  EXPECT_EQ(WTERMSIG(status), SIGABRT);
}

TEST(Fork, TheChildDoesNotOutliveItsParent) {
  const auto parent = *Subprocess::Start([](int socket) {
    Fork(SIGKILL, [&] {
      if (write(socket, "x", 1) == 1) pause();
    });
    pause();
  });
  char byte = 0;
  ASSERT_EQ(read(parent->socket(), &byte, 1), 1);
  parent->Signal(SIGKILL);
  EXPECT_TRUE(parent->Await(kForever));
  // The socket ends once both have gone.
  EXPECT_EQ(read(parent->socket(), &byte, 1), 0);
}

}  // namespace
}  // namespace fisim::util
