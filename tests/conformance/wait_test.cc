// Blocking, as fi_poll(3) and the queues' pages describe it, and progress.

#include <sys/epoll.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "absl/time/time.h"
#include "tests/conformance/harness.h"

namespace fisim::conformance {
namespace {

constexpr int kForever = -1;

// Sends once the target has had time to block.
void SendLate(Side& me) {
  me.Barrier();
  me.Linger();
  me->Send(me.peer, "wake up");
}

CONFORMANCE_TEST(Wait, ABlockingReadReturnsTheEntry) {
  pair({.wait_obj = FI_WAIT_UNSPEC}, SendLate, [](Side& me) {
    void* receive = me->PostRecv();
    me.Barrier();
    fi_cq_tagged_entry entry = {};
    ssize_t read = -FI_EAGAIN;
    while (read == -FI_EAGAIN) {
      read = fi_cq_sread(me->rx_cq(), &entry, 1, nullptr, kForever);
    }
    EXPECT_EQ(read, 1);
    EXPECT_EQ(entry.op_context, receive);
  });
}

CONFORMANCE_TEST(Wait, ACounterWaitReturnsAtItsThreshold) {
  pair({.wait_obj = FI_WAIT_UNSPEC, .counted = {FI_RECV}}, SendLate,
       [](Side& me) {
         me->PostRecv();
         me.Barrier();
         EXPECT_EQ(fi_cntr_wait(me.counters[FI_RECV], 1, kForever), 0);
         EXPECT_EQ(fi_cntr_read(me.counters[FI_RECV]), 1);
       });
}

constexpr int kTimeoutMs = 20;

CONFORMANCE_TEST(Wait, ACqReadTimesOut) {
  Solo(fabric, [](Rank& self) {
    Endpoint& endpoint = self.Open(Needs{.wait_obj = FI_WAIT_UNSPEC}.Options());
    fi_cq_tagged_entry entry = {};
    EXPECT_EQ(fi_cq_sread(endpoint.rx_cq(), &entry, 1, nullptr, kTimeoutMs),
              -FI_EAGAIN);
  });
}

CONFORMANCE_TEST(Wait, AnEqReadTimesOut) {
  Solo(fabric, [](Rank& self) {
    const Domain domain(self, {});
    uint32_t event = 0;
    fi_eq_entry entry = {};
    EXPECT_EQ(fi_eq_sread(domain.OpenEq({.wait_obj = FI_WAIT_UNSPEC}).get(),
                          &event, &entry, sizeof entry, kTimeoutMs, 0),
              -FI_EAGAIN);
  });
}

CONFORMANCE_TEST(Wait, ACounterWaitTimesOut) {
  Solo(fabric, [](Rank& self) {
    const Domain domain(self, {});
    const Owned<fid_cntr> counter =
        domain.OpenCounter({.wait_obj = FI_WAIT_UNSPEC});
    const absl::Duration start = self.Now();
    EXPECT_EQ(fi_cntr_wait(counter.get(), 1, kTimeoutMs), -FI_ETIMEDOUT);
    // Providers count in whole milliseconds.
    EXPECT_GE(self.Now() - start, absl::Milliseconds(kTimeoutMs / 2));
  });
}

CONFORMANCE_TEST(Wait, ASignalEndsABlockingRead) {
  Solo(fabric, [](Rank& self) {
    fid_cq* cq = self.Open(Needs{.wait_obj = FI_WAIT_UNSPEC}.Options()).rx_cq();
    std::atomic<bool> woke = false;
    const std::jthread reader([&] {
      fi_cq_tagged_entry entry = {};
      EXPECT_EQ(fi_cq_sread(cq, &entry, 1, nullptr, kForever), -FI_EAGAIN);
      woke = true;
    });
    // Nothing promises that a signal is kept for a later reader.
    while (!woke) {
      EXPECT_EQ(fi_cq_signal(cq), 0);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  });
}

CONFORMANCE_TEST(Wait, ADescriptorWakesEpollAfterTrywait) {
  pair({.wait_obj = FI_WAIT_FD}, SendLate, [](Side& me) {
    fid* cq = &me->rx_cq()->fid;
    int descriptor = -1;
    ASSERT_EQ(fi_control(cq, FI_GETWAIT, &descriptor), 0);
    const int epoll = epoll_create1(EPOLL_CLOEXEC);
    const absl::Cleanup closer = [epoll] { close(epoll); };
    epoll_event event = {.events = EPOLLIN};
    ASSERT_EQ(epoll_ctl(epoll, EPOLL_CTL_ADD, descriptor, &event), 0);
    void* receive = me->PostRecv();
    me.Barrier();
    fi_cq_tagged_entry entry = {};
    while (fi_cq_read(me->rx_cq(), &entry, 1) != 1) {
      if (fi_trywait(me->fabric(), &cq, 1) != 0) continue;
      ASSERT_EQ(epoll_wait(epoll, &event, 1, 20'000), 1);
    }
    EXPECT_EQ(entry.op_context, receive);
  });
}

// One endpoint that has sent itself a message. `wait` returns when it is worth
// reading the CQ again.
void LoopBack(const Domain& domain, fid_cq& cq,
              absl::FunctionRef<void()> wait) {
  const Owned<fid_av> av = domain.OpenAv();
  const Owned<fid_ep> ep = domain.OpenEndpoint(*av, cq);
  ASSERT_EQ(fi_enable(ep.get()), 0);
  const fi_addr_t self = InsertName(*av, NameOf(ep->fid));
  char inbox = 0;
  fi_context2 contexts[2];
  domain.Post(cq, [&] {
    return fi_recv(ep.get(), &inbox, 1, nullptr, FI_ADDR_UNSPEC, &contexts[0]);
  });
  domain.Post(cq, [&] {
    return fi_send(ep.get(), "x", 1, nullptr, self, &contexts[1]);
  });
  wait();
  domain.Next(cq);
  domain.Next(cq);
  EXPECT_EQ(inbox, 'x');
}

CONFORMANCE_TEST(Wait, AWaitSetWakesForItsQueue) {
  Solo(fabric, [](Rank& self) {
    const Domain domain(self, {.plain_memory = true});
    fi_wait_attr attr = {.wait_obj = FI_WAIT_UNSPEC};
    const auto set = Own<fid_wait>(self, "fi_wait_open", [&](fid_wait** out) {
      return fi_wait_open(domain.fabric.get(), &attr, out);
    });
    const Owned<fid_cq> cq =
        domain.OpenCq({.wait_obj = FI_WAIT_SET, .wait_set = set.get()});
    LoopBack(domain, *cq, [&] { EXPECT_EQ(fi_wait(set.get(), 20'000), 0); });
  });
}

CONFORMANCE_TEST(Wait, APollSetNamesTheQueueWithEntries) {
  Solo(fabric, [](Rank& self) {
    const Domain domain(self, {.plain_memory = true});
    const Owned<fid_cq> cq = domain.OpenCq();
    cq->fid.context = &self;
    fi_poll_attr attr = {};
    const auto set = Own<fid_poll>(self, "fi_poll_open", [&](fid_poll** out) {
      return fi_poll_open(domain.domain.get(), &attr, out);
    });
    ASSERT_EQ(fi_poll_add(set.get(), &cq->fid, 0), 0);
    LoopBack(domain, *cq, [&] {
      void* context = nullptr;
      self.Await("the poll set",
                 [&] { return fi_poll(set.get(), &context, 1) == 1; });
      EXPECT_EQ(context, &self);
    });
    EXPECT_EQ(fi_poll_del(set.get(), &cq->fid, 0), 0);
  });
}

CONFORMANCE_TEST(Progress, AutomaticGoesOnOutsideLibfabric) {
  pair(
      {.caps = FI_RMA, .progress = FI_PROGRESS_AUTO},
      [](Side& me) { me->Write(me.Remote("flag"), "x"); },
      [](Side& me) {
        const std::atomic_ref<char> flag(*me->Expose("flag", 1).data());
        const absl::Duration deadline = me.self.Now() + absl::Seconds(20);
        while (flag != 'x' && me.self.Now() < deadline) {
          std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
        EXPECT_EQ(flag.load(), 'x');
      });
}

CONFORMANCE_TEST(Progress, ManualWaitsForTheTargetsCalls) {
  OwnProfile(fabric);
  pair(
      {.caps = FI_RMA, .progress = FI_PROGRESS_MANUAL},
      [](Side& me) { me->Write(me.Remote("flag"), "x"); },
      [](Side& me) {
        Buffer& flag = me->Expose("flag", 1);
        std::this_thread::sleep_for(std::chrono::milliseconds(50));
        EXPECT_NE(flag.view(), "x");
        me.self.Await("the write", [&] { return flag.view() == "x"; });
      });
}

}  // namespace
}  // namespace fisim::conformance
