// What the tests of the shared job have in common.
#ifndef SIM_FABRIC_WIRE_SHM_JOB_FIXTURE_H_
#define SIM_FABRIC_WIRE_SHM_JOB_FIXTURE_H_

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "sim/fabric/wire/shm/shared_job.h"

namespace fisim::wire {

inline constexpr Location kHere = MakeLocation(1, 1);
inline constexpr Location kThere = MakeLocation(2, 1);

// A forked process, whose failed expectations become its exit code.
class Child {
 public:
  explicit Child(const std::function<void()>& body) : pid_(fork()) {
    if (pid_ != 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    body();
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  ~Child() {
    if (pid_ != 0) Kill();
  }

  // The status that waitpid gives: 0 for success.
  int Finish() {
    int status = -1;
    waitpid(std::exchange(pid_, 0), &status, 0);
    return status;
  }
  int Kill() {
    kill(pid_, SIGKILL);
    return Finish();
  }
  void Stop() const {
    kill(pid_, SIGSTOP);
    waitpid(pid_, nullptr, WUNTRACED);
  }
  void Resume() const { kill(pid_, SIGCONT); }

 private:
  pid_t pid_;
};

// Gives each test a directory of its own in place of /dev/shm.
class JobFixture : public testing::Test {
 protected:
  JobFixture() { EXPECT_NE(mkdtemp(root_.data()), nullptr); }
  ~JobFixture() override { std::filesystem::remove_all(root_); }

  std::unique_ptr<Job> Join(absl::string_view name = "job") const {
    return JoinUnder(root_, name).value();
  }
  std::unique_ptr<Job> Listen(Location location) const {
    std::unique_ptr<Job> job = Join();
    EXPECT_EQ(job->Claim(location), absl::OkStatus());
    return job;
  }
  std::vector<std::filesystem::path> Files() const {
    return {std::filesystem::recursive_directory_iterator(root_), {}};
  }

  static bool TrySend(Job& job, Job::Link& link, absl::string_view text) {
    std::byte* room = job.Reserve(link, text.size());
    if (room == nullptr) return false;
    std::memcpy(room, text.data(), text.size());
    job.Commit(link);
    return true;
  }
  static void Send(Job& job, Job::Link& link, absl::string_view text) {
    for (uint32_t bell = job.Doorbell(); !TrySend(job, link, text);
         bell = job.Doorbell()) {
      job.Wait(bell, absl::InfiniteDuration());
    }
  }
  std::vector<std::string> Poll(Job& job) {
    std::vector<std::string> texts;
    const size_t count =
        job.Poll([&](Job::Link& link, std::span<const std::byte> record) {
          last_sender_ = &link;
          texts.emplace_back(reinterpret_cast<const char*>(record.data()),
                             record.size());
        });
    EXPECT_EQ(count, texts.size());
    return texts;
  }
  std::vector<std::string> Await(Job& job) {
    while (true) {
      const uint32_t bell = job.Doorbell();
      if (auto texts = Poll(job); !texts.empty()) return texts;
      job.Wait(bell, absl::InfiniteDuration());
    }
  }

  std::string root_ = "/dev/shm/fisim-test-XXXXXX";
  Job::Link* last_sender_ = nullptr;
};

}  // namespace fisim::wire

#endif  // SIM_FABRIC_WIRE_SHM_JOB_FIXTURE_H_
