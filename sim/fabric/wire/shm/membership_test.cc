#include <sched.h>
#include <sys/mount.h>

#include <fstream>
#include <list>
#include <random>

#include "gmock/gmock.h"
#include "sim/fabric/wire/shm/job_fixture.h"

namespace fisim::wire {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

using MembershipTest = JobFixture;

TEST_F(MembershipTest, CountsMembersAndLeavesNothing) {
  auto first = Listen(kHere);
  auto second = Join();
  EXPECT_EQ(first->order(), 0);
  EXPECT_EQ(second->order(), 1);
  Send(*second, *second->Find(kHere).value(), "never read");
  first.reset();
  second.reset();
  EXPECT_THAT(Files(), IsEmpty());
}

TEST_F(MembershipTest, AnyNameIsAPrivateJobOfItsOwn) {
  std::vector<std::unique_ptr<Job>> jobs;
  for (const std::string& name :
       {std::string(), std::string("../x"), std::string("a\0b", 3),
        std::string("a"), std::string(100000, 'a')}) {
    jobs.push_back(Join(name));
    EXPECT_TRUE(jobs.back()->Claim(kHere).ok());
  }
  for (const fs::path& file : Files()) {
    EXPECT_EQ(fs::status(file).permissions() & ~fs::perms::owner_all,
              fs::perms::none);
  }
}

TEST_F(MembershipTest, StepsAroundANameThatIsNotItsOwn) {
  auto first = Join();
  const fs::path name = Files().front();
  first.reset();
  fs::create_directory(name);
  fs::permissions(name, fs::perms::all);
  first = Listen(kHere);
  EXPECT_TRUE(fs::is_empty(name));
  fs::remove(name);
  EXPECT_NE(Join()->Find(kHere).value(), nullptr);
}

TEST_F(MembershipTest, ProcessesThatStartAtOnceMeet) {
  constexpr uint32_t kProcesses = 16;
  std::list<Child> children;
  for (uint32_t i = 1; i <= kProcesses; ++i) {
    children.emplace_back([&] {
      auto job = Listen(MakeLocation(i, 1));
      Job::Link* next = nullptr;
      while (next == nullptr) {
        usleep(1000);
        next = job->Find(MakeLocation(i % kProcesses + 1, 1)).value();
      }
      Send(*job, *next, "hello");
      EXPECT_THAT(Await(*job), ElementsAre("hello"));
    });
  }
  for (Child& child : children) EXPECT_EQ(child.Finish(), 0);
  EXPECT_THAT(Files(), IsEmpty());
}

TEST_F(MembershipTest, AMemberStoppedOrKilledAnywhereHindersNobody) {
  std::minstd_rand random(1);
  for (int round = 0; round < 100; ++round) {
    Child churner([&] {
      while (true) {
        auto server = Listen(kThere);
        auto client = Join();
        Send(*client, *client->Find(kThere).value(), "hello");
      }
    });
    usleep(random() % 3000);
    churner.Stop();
    {
      auto server = Listen(kHere);
      churner.Resume();
      usleep(random() % 300);
      auto client = Join();
      Job::Link* link = client->Find(kHere).value();
      ASSERT_NE(link, nullptr);
      Send(*client, *link, "hello");
      EXPECT_THAT(Poll(*server), ElementsAre("hello"));
    }
    usleep(random() % 300);
    EXPECT_EQ(churner.Kill(), SIGKILL);
    Join("another job");
    ASSERT_THAT(Files(), IsEmpty());
  }
}

TEST_F(MembershipTest, AForkedChildLeavesItsParentAlone) {
  auto parent = Listen(kHere);
  auto peer = Join();
  Job::Link& link = *peer->Find(kHere).value();
  Send(*peer, link, "for the parent");
  Child child([&] {
    EXPECT_THAT(Poll(*parent), IsEmpty());
    EXPECT_FALSE(TrySend(*peer, link, "from the child"));
    parent->Release(kHere);
    parent.reset();
    peer.reset();
  });
  EXPECT_EQ(child.Finish(), 0);
  EXPECT_TRUE(peer->Alive(link));
  EXPECT_NE(Join()->Find(kHere).value(), nullptr);
  EXPECT_THAT(Poll(*parent), ElementsAre("for the parent"));
}

TEST_F(MembershipTest, AForkedChildDoesNotKeepItsParentAlive) {
  auto observer = Listen(kHere);
  int gate[2];
  ASSERT_EQ(pipe(gate), 0);
  Child parent([&] {
    auto job = Listen(kThere);
    close(gate[1]);
    if (fork() != 0) pause();
    auto own = Join();
    Send(*own, *own->Find(kHere).value(), "forked");
    char none = 0;
    _exit(static_cast<int>(read(gate[0], &none, 1)));
  });
  EXPECT_THAT(Await(*observer), ElementsAre("forked"));
  parent.Kill();
  EXPECT_EQ(observer->Find(kThere).value(), nullptr);
  EXPECT_TRUE(observer->Alive(*last_sender_));
  close(gate[0]);
  close(gate[1]);
}

// Mounts a tmpfs of `pages` at `path`, for this process alone.
bool MountSmall(const std::string& path, int pages) {
  const std::string options = "nr_blocks=" + std::to_string(pages);
  return mount("tmpfs", path.c_str(), "tmpfs", 0, options.c_str()) == 0;
}

bool EnterOwnMountNamespace() {
  const uid_t user = geteuid();
  const gid_t group = getegid();
  if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) return false;
  std::ofstream("/proc/self/setgroups") << "deny";
  std::ofstream("/proc/self/uid_map") << "0 " << user << " 1";
  std::ofstream("/proc/self/gid_map") << "0 " << group << " 1";
  return geteuid() == 0;
}

TEST_F(MembershipTest, RunningOutOfMemoryAtAnyStepIsAClearError) {
  constexpr int kCannotMount = 77;
  const auto converse = [&]() -> absl::Status {
    auto server = JoinUnder(root_, "job");
    if (!server.ok()) return server.status();
    auto client = Join();
    if (auto claimed = (*server)->Claim(kHere); !claimed.ok()) return claimed;
    const auto link = client->Find(kHere);
    if (!link.ok()) return link.status();
    const std::string large(Job::kMaxRecordBytes, 'x');
    while (TrySend(*client, **link, large)) {
    }
    EXPECT_EQ(Poll(**server).at(0), large);
    EXPECT_TRUE(TrySend(**server, *last_sender_, large));
    return absl::OkStatus();
  };
  Child child([&] {
    if (!EnterOwnMountNamespace()) _exit(kCannotMount);
    int failures = 0;
    for (int pages = 1; pages < 120; ++pages) {
      if (!MountSmall(root_, pages)) _exit(kCannotMount);
      // One page is always taken, so the first round has none.
      std::ofstream(root_ + "/filler") << "x";
      if (const absl::Status status = converse(); !status.ok()) {
        ++failures;
        EXPECT_TRUE(absl::IsResourceExhausted(status));
        EXPECT_THAT(status.ToString(), HasSubstr("/dev/shm is full"));
      }
      EXPECT_THAT(Files(), ElementsAre(root_ + "/filler"));
    }
    EXPECT_GT(failures, 0);
    EXPECT_LT(failures, 100);
  });
  const int status = child.Finish();
  if (WEXITSTATUS(status) == kCannotMount) {
    GTEST_SKIP() << "this user cannot make a mount namespace";
  }
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace fisim::wire
