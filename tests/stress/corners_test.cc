// Corners that the common programs never reach, each with its right answer.

#include <rdma/fi_cm.h>
#include <rdma/fi_trigger.h>

#include <array>
#include <string>

#include "fisim/testing.h"

namespace fisim::stress {
namespace {

void PassesSeeds(const CaseBody& body) {
  const SearchOutcome search =
      SearchCase(body, {.seeds = 100, .profile = "default", .shrink = false});
  EXPECT_TRUE(search.outcome.passed()) << search.outcome;
}

TEST(Corner, EachCancelEndsAnotherReceiveOfTheSameContext) {
  PassesSeeds([](Fabric& fabric) {
    fabric.Rank("solo", [](Rank& self) {
      Endpoint& endpoint = self.Open();
      std::array<char, 4> bytes{};
      for (char& byte : bytes) {
        while (fi_recv(endpoint.ep(), &byte, 1, nullptr, FI_ADDR_UNSPEC,
                       &bytes) != 0) {
        }
      }
      for (size_t i = 0; i < bytes.size(); ++i)
        fi_cancel(&endpoint.ep()->fid, &bytes);
      for (size_t i = 0; i < bytes.size(); ++i)
        EXPECT_EQ(endpoint.AwaitRx().error, FI_ECANCELED);
    });
  });
}

TEST(Corner, NoEntryOfAMultiReceiveBufferFollowsItsCancellation) {
  PassesSeeds([](Fabric& fabric) {
    fabric.Rank("solo", [](Rank& self) {
      Endpoint& endpoint =
          self.Open({.caps = FI_MSG | FI_TAGGED | FI_MULTI_RECV});
      const fi_addr_t me = endpoint.Peer("solo");
      std::array<char, 1024> buffer{};
      const iovec iov{buffer.data(), buffer.size()};
      const fi_msg message{.msg_iov = &iov,
                           .iov_count = 1,
                           .addr = FI_ADDR_UNSPEC,
                           .context = &buffer};
      while (fi_recvmsg(endpoint.ep(), &message, FI_MULTI_RECV) != 0) {
      }
      const auto inject = [&](auto call) {
        while (call() != 0) self.Progress();
        self.ProgressFor(absl::Milliseconds(1));
      };
      for (int i = 0; i < 3; ++i)
        inject([&] { return fi_inject(endpoint.ep(), "m", 1, me); });
      fi_cancel(&endpoint.ep()->fid, &buffer);
      self.ProgressFor(absl::Milliseconds(1));
      std::array<char, 3> others{};
      for (char& other : others) {
        inject([&] {
          return fi_trecv(endpoint.ep(), &other, 1, nullptr, FI_ADDR_UNSPEC, 0,
                          0, &other);
        });
        inject([&] { return fi_tinject(endpoint.ep(), "t", 1, me, 0); });
      }
      bool released = false;
      for (int i = 0; i < 7; ++i) {
        const Completion entry = endpoint.AwaitRx();
        if (entry.context != &buffer) continue;
        EXPECT_FALSE(released);
        released = (entry.flags & FI_MULTI_RECV) != 0;
      }
      EXPECT_TRUE(released);
    });
  });
}

TEST(Corner, ASharedReceiveEndsWithTheEndpointThatPostedIt) {
  PassesSeeds([](Fabric& fabric) {
    fabric.Suppress("*");
    fabric.Rank("solo", [](Rank& self) {
      Endpoint& sender = self.Open();
      Endpoint& host = self.Open();  // Lends its domain.
      fi_info info = host.info();
      fi_ep_attr attributes = *info.ep_attr;
      attributes.rx_ctx_cnt = FI_SHARED_CONTEXT;
      info.ep_attr = &attributes;
      info.src_addr = nullptr;
      info.src_addrlen = 0;
      fid_ep* shared = nullptr;
      ASSERT_EQ(fi_srx_context(host.domain(), info.rx_attr, &shared, nullptr),
                0);
      fi_cq_attr cq_attributes{};
      fid_cq* cq = nullptr;
      ASSERT_EQ(fi_cq_open(host.domain(), &cq_attributes, &cq, nullptr), 0);
      std::array<fid_ep*, 2> endpoints{};
      for (fid_ep*& each : endpoints) {
        ASSERT_EQ(fi_endpoint(host.domain(), &info, &each, nullptr), 0);
        ASSERT_EQ(fi_ep_bind(each, &host.av()->fid, 0), 0);
        ASSERT_EQ(fi_ep_bind(each, &cq->fid, FI_TRANSMIT | FI_RECV), 0);
        ASSERT_EQ(fi_ep_bind(each, &shared->fid, 0), 0);
        ASSERT_EQ(fi_enable(each), 0);
      }
      const auto [poster, target] = endpoints;
      std::array<char, 64> name{};
      size_t name_bytes = name.size();
      ASSERT_EQ(fi_getname(&target->fid, name.data(), &name_bytes), 0);
      fi_addr_t address = FI_ADDR_NOTAVAIL;
      ASSERT_EQ(fi_av_insert(sender.av(), name.data(), 1, &address, 0, nullptr),
                1);

      const std::string sent(1 << 16, 's');
      std::string received(sent.size(), '-');
      fi_context2 receive{};
      fi_context2 send{};
      const auto progress = [&] {
        fi_cq_tagged_entry entry{};
        fi_cq_read(cq, &entry, 1);
        self.Progress();
      };
      while (fi_recv(poster, received.data(), received.size(), nullptr,
                     FI_ADDR_UNSPEC, &receive) != 0)
        progress();
      while (fi_send(sender.ep(), sent.data(), sent.size(), nullptr, address,
                     &send) != 0)
        progress();
      // Some seeds leave the rendezvous matched here, with its data on the way.
      progress();
      ASSERT_EQ(fi_close(&poster->fid), 0);

      const std::string at_close = received;
      for (int i = 0; i < 100; ++i) progress();
      EXPECT_TRUE(received == at_close);
      for (fid* each : {&target->fid, &shared->fid, &cq->fid})
        EXPECT_EQ(fi_close(each), 0);
    });
  });
}

FABRIC_TEST(Corner, DatagramsCompleteThoughNobodyReceivesThem) {
  fabric.profile().unexpected_messages = 2;
  fabric.Rank("solo", [](Rank& self) {
    Endpoint& endpoint = self.Open({.caps = FI_MSG, .type = FI_EP_DGRAM});
    for (int i = 0; i < 10; ++i)
      endpoint.Send(endpoint.Peer("solo"), std::to_string(i));
    EXPECT_EQ(endpoint.Recv().bytes.size(), 1);
  });
}

FABRIC_TEST(Corner, ATriggeredInjectSendsWhatItsBufferHeldAtThePost) {
  fabric.Rank("solo", [](Rank& self) {
    Endpoint& endpoint = self.Open({.caps = FI_MSG | FI_TRIGGER});
    fi_cntr_attr attr{};
    fid_cntr* counter = nullptr;
    ASSERT_EQ(fi_cntr_open(endpoint.domain(), &attr, &counter, nullptr), 0);
    endpoint.Adopt(&counter->fid);
    std::string text = "before";
    fi_triggered_context2 trigger{.event_type = FI_TRIGGER_THRESHOLD};
    trigger.trigger.threshold = {counter, 1};
    const iovec iov{text.data(), text.size()};
    const fi_msg message{.msg_iov = &iov,
                         .iov_count = 1,
                         .addr = endpoint.Peer("solo"),
                         .context = &trigger};
    ASSERT_EQ(fi_sendmsg(endpoint.ep(), &message, FI_TRIGGER | FI_INJECT), 0);
    text = "reused";
    ASSERT_EQ(fi_cntr_add(counter, 1), 0);
    EXPECT_EQ(endpoint.Recv().bytes, "before");
    EXPECT_EQ(endpoint.AwaitTx().context, &trigger);
  });
}

FABRIC_TEST(Corner, ADiscardWithNothingToDiscardIsRefused) {
  fabric.Suppress("*");
  fabric.Rank("solo", [](Rank& self) {
    const std::array<iovec, 2 * kMaxIovLimit> iov{};
    const fi_msg_tagged message{
        .msg_iov = iov.data(), .iov_count = iov.size(), .addr = FI_ADDR_UNSPEC};
    EXPECT_EQ(fi_trecvmsg(self.Open().ep(), &message, FI_DISCARD), -FI_EINVAL);
  });
}

FABRIC_TEST(Corner, ABrokenConnectionFailsItsOperationWithTheScriptsError) {
  fabric.Inject("break send nth=1 err=FI_ECONNABORTED");
  fabric.Rank("solo", [](Rank& self) {
    Endpoint& endpoint = self.Open();
    EXPECT_EQ(
        endpoint.Await(endpoint.PostSend(endpoint.Peer("solo"), "x")).error,
        FI_ECONNABORTED);
  });
}

}  // namespace
}  // namespace fisim::stress
