// Memory that goes away while the provider has it, at every size and in every
// role: nothing crashes, and the checker says what happened.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rdma/fi_trigger.h>
#include <sys/mman.h>

#include <array>
#include <csignal>
#include <functional>
#include <tuple>

#include "sim/api/layer.h"
#include "sim/watch/check/memory.h"
#include "sim/watch/check/testing/rig.h"

namespace fisim::check {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr char kReleased[] = "error[buffer-released-in-flight]";

// Unlike munmap, this lets nothing else take the address.
void Protect(char* memory, size_t bytes, int access = PROT_NONE) {
  ASSERT_EQ(mprotect(memory, bytes, access), 0);
}

// Each operation comes after a sound one, as the checker then takes a shortcut.
class LostMemoryTest
    : public ::testing::TestWithParam<std::tuple<size_t, bool>> {
 protected:
  void SetUp() override {
    rig_.Pair();
    if (!checked()) rig_.layer().set_watcher(nullptr);
    key_ =
        fi_mr_key(rig_.Register(sound_.data(), Pages::kBytes, kRemoteAccess));
    Must(Receive(sound_));
    Must(Send(sound_));
    rig_.Drain();
  }

  static size_t bytes() { return std::get<0>(GetParam()); }
  static bool checked() { return std::get<1>(GetParam()); }

  ssize_t Send(const Pages& from) {
    return fi_send(rig_.a.ep, from.data(), bytes(), nullptr, rig_.b.address,
                   nullptr);
  }
  ssize_t Receive(const Pages& into) {
    return fi_recv(rig_.b.ep, into.data(), bytes(), nullptr, FI_ADDR_UNSPEC,
                   nullptr);
  }

  // The error of the next entry, or 0.
  int Outcome(const End& end) {
    std::array<fi_cq_err_entry, 2> entry{};
    for (int round = 0; round < 100; ++round) {
      for (fid_cq* cq : {rig_.a.cq, rig_.b.cq}) fi_cq_read(cq, nullptr, 0);
    }
    const ssize_t read = fi_cq_read(end.cq, entry.data(), 1);
    if (read != -FI_EAVAIL) return read == 1 ? 0 : FI_ETIMEDOUT;
    entry = {};
    Must(fi_cq_readerr(end.cq, entry.data(), 0));
    return entry[0].err;
  }

  void ExpectFinding(const char* badge = kReleased) {
    rig_.Drain();
    if (checked()) {
      EXPECT_THAT(rig_.Badges(), ElementsAre(badge));
    }
  }

  Pages sound_;
  Pages lost_;
  Rig rig_;
  uint64_t key_ = 0;
};

TEST_P(LostMemoryTest, SourceUnmappedAfterThePost) {
  Must(Send(lost_));
  lost_.Unmap();
  Must(Receive(sound_));
  ExpectFinding();
}

TEST_P(LostMemoryTest, SourceGoneBeforeThePost) {
  Protect(lost_.data(), Pages::kBytes);
  EXPECT_EQ(Send(lost_), -FI_EFAULT);
  ExpectFinding();
}

TEST_P(LostMemoryTest, SinkUnmappedBeforeTheMessage) {
  Must(Receive(lost_));
  lost_.Unmap();
  Must(Send(sound_));
  EXPECT_EQ(Outcome(rig_.b), FI_EFAULT);
  ExpectFinding();
}

TEST_P(LostMemoryTest, SinkUnmappedBeforeItsEntryIsRead) {
  Must(Receive(lost_));
  Must(Send(sound_));
  EXPECT_EQ(Outcome(rig_.a), 0);
  lost_.Unmap();
  ExpectFinding();
}

TEST_P(LostMemoryTest, SinkWithAHole) {
  Must(Receive(lost_));
  Protect(lost_.data() + bytes() / 2 / kPageBytes * kPageBytes, kPageBytes);
  Must(Send(sound_));
  EXPECT_EQ(Outcome(rig_.b), FI_EFAULT);
  ExpectFinding();
}

TEST_P(LostMemoryTest, SinkThatIsReadOnly) {
  Protect(lost_.data(), Pages::kBytes, PROT_READ);
  Must(Receive(lost_));
  Must(Send(sound_));
  EXPECT_EQ(Outcome(rig_.b), FI_EFAULT);
  ExpectFinding();
}

TEST_P(LostMemoryTest, SinkOfARead) {
  Must(fi_read(rig_.a.ep, lost_.data(), bytes(), nullptr, rig_.b.address, 0,
               key_, nullptr));
  lost_.Unmap();
  EXPECT_EQ(Outcome(rig_.a), FI_EFAULT);
  ExpectFinding();
}

TEST_P(LostMemoryTest, SourceOfAWrite) {
  Must(fi_write(rig_.a.ep, lost_.data(), bytes(), nullptr, rig_.b.address, 0,
                key_, nullptr));
  lost_.Unmap();
  ExpectFinding();
}

TEST_P(LostMemoryTest, TargetOfAWrite) {
  const uint64_t key =
      fi_mr_key(rig_.Register(lost_.data(), bytes(), kRemoteAccess));
  lost_.Unmap();
  Must(fi_write(rig_.a.ep, sound_.data(), bytes(), nullptr, rig_.b.address, 0,
                key, nullptr));
  EXPECT_EQ(Outcome(rig_.a), FI_EFAULT);
  ExpectFinding("error[mr-memory-unbacked]");
}

INSTANTIATE_TEST_SUITE_P(
    Sizes, LostMemoryTest,
    ::testing::Combine(::testing::Values(1, 8, 100, 4096, 60000, Pages::kBytes),
                       ::testing::Bool()));

TEST(LostMemory, InjectedSource) {
  Rig rig;
  rig.Pair();
  Pages pages;
  Must(fi_inject(rig.a.ep, pages.data(), 8, rig.b.address));
  pages.Unmap();
  EXPECT_THAT(rig.Badges(), IsEmpty());
  EXPECT_EQ(fi_inject(rig.a.ep, pages.data(), 8, rig.b.address), -FI_EFAULT);
  EXPECT_THAT(rig.Badges(), ElementsAre(kReleased));
}

TEST(LostMemory, EachBufferOfAnAtomic) {
  for (size_t lost = 0; lost < 4; ++lost) {
    SCOPED_TRACE(lost);
    Rig rig;
    rig.Pair();
    std::array<Pages, 4> pages;
    const Pages& operand = pages[0];
    const Pages& compare = pages[1];
    const Pages& result = pages[2];
    const Pages& target = pages[3];
    const uint64_t key =
        fi_mr_key(rig.Register(target.data(), 8, kRemoteAccess));
    const auto post = [&] {
      return fi_compare_atomic(rig.a.ep, operand.data(), 1, nullptr,
                               compare.data(), nullptr, result.data(), nullptr,
                               rig.b.address, 0, key, FI_UINT64, FI_CSWAP,
                               nullptr);
    };
    Must(post());
    Protect(pages[lost].data(), Pages::kBytes);
    rig.Drain();
    EXPECT_THAT(
        rig.Badges(),
        ElementsAre(lost < 3 ? kReleased : "error[mr-memory-unbacked]"));
    EXPECT_EQ(post(), lost < 2 ? -FI_EFAULT : 0);
    rig.Drain();
  }
}

TEST(LostMemory, Context) {
  Rig rig;
  rig.Demand(FI_CONTEXT2, 0);
  rig.Pair();
  Pages pages;
  Must(rig.Receive(8, pages.data()));
  pages.Unmap();
  Must(rig.Send(8, nullptr, rig.contexts));
  rig.Drain();
  EXPECT_THAT(rig.Badges(), ElementsAre("error[context-modified-in-flight]"));
  Must(rig.Receive(8, pages.data()));
  EXPECT_THAT(rig.Badges(), Contains("error[context-missing]"));
}

TEST(LostMemory, ReadOnlyContext) {
  Rig rig;
  rig.Demand(FI_CONTEXT, 0);
  rig.Pair();
  const Pages pages;
  Protect(pages.data(), Pages::kBytes, PROT_READ);
  Must(rig.Send(8, nullptr, pages.data()));
  rig.Drain();
  EXPECT_THAT(rig.Badges(), ElementsAre("error[context-modified-in-flight]"));
}

TEST(LostMemory, TriggeredContextAndItsCounter) {
  Rig rig;
  rig.hints->caps |= FI_TRIGGER;
  rig.Pair();
  const Pages pages;
  Protect(pages.data(), Pages::kBytes);
  EXPECT_EQ(rig.SendWith(FI_TRIGGER, pages.data()), -FI_EINVAL);
  fi_triggered_context context{
      FI_TRIGGER_THRESHOLD,
      {.threshold = {reinterpret_cast<fid_cntr*>(pages.data()), 1}}};
  EXPECT_EQ(rig.SendWith(FI_TRIGGER, &context), -FI_EINVAL);
  EXPECT_THAT(rig.Badges(), ElementsAre("error[trigger-context-invalid]"));
}

TEST(LostMemory, SourceOfATriggeredSend) {
  for (const uint64_t flags : {FI_TRIGGER, FI_TRIGGER | FI_INJECT}) {
    Rig rig;
    rig.hints->caps |= FI_TRIGGER;
    rig.Pair();
    const Pages pages;
    Protect(pages.data(), Pages::kBytes);
    fid_cntr* counter = rig.NewCounter();
    fi_triggered_context context{FI_TRIGGER_THRESHOLD,
                                 {.threshold = {counter, 1}}};
    const iovec iov{pages.data(), 8};
    const fi_msg message{&iov, nullptr, 1, rig.b.address, &context};
    EXPECT_EQ(fi_sendmsg(rig.a.ep, &message, flags),
              flags == FI_TRIGGER ? 0 : -FI_EFAULT);
    Must(fi_cntr_add(counter, 1));
    rig.Drain();
    EXPECT_THAT(rig.Badges(), ElementsAre(kReleased));
  }
}

TEST(LostMemory, VectorThatWasKept) {
  Rig rig;
  rig.Demand(FI_ASYNC_IOV, 0);
  rig.Pair();
  Pages pages;
  auto* iov =
      new (pages.data()) std::array<iovec, 2>{{{rig.out, 4}, {rig.out + 4, 4}}};
  Must(fi_sendv(rig.a.ep, iov->data(), nullptr, 2, rig.b.address, nullptr));
  pages.Unmap();
  rig.Drain();
  EXPECT_THAT(rig.Badges(), ElementsAre("error[async-iov-modified]"));
}

TEST(LostMemory, AfterTheProgramHasInstalledItsOwnHandler) {
  Rig rig;
  rig.Pair();
  struct sigaction crash {};
  crash.sa_handler = [](int) { abort(); };
  struct sigaction before {};
  sigaction(SIGSEGV, &crash, &before);
  Pages pages;
  Must(fi_send(rig.a.ep, pages.data(), 8, nullptr, rig.b.address, nullptr));
  pages.Unmap();
  rig.Drain();
  sigaction(SIGSEGV, &before, nullptr);
  EXPECT_THAT(rig.Badges(), ElementsAre(kReleased));
}

}  // namespace
}  // namespace fisim::check
