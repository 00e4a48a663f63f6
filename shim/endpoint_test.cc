// The helpers, under every built-in profile and on several seeds: the checker
// fails a run in which they breach the contract.
#include <string>
#include <thread>
#include <vector>

#include "fisim/testing.h"

namespace fisim {
namespace {

class Helpers : public testing::TestWithParam<std::string> {
 protected:
  void Check(const CaseBody& body) {
    const Outcome calm = RunCase(body, {.profile = GetParam()});
    if (calm.skipped()) {
      ASSERT_NE(GetParam(), "strict") << calm;
      GTEST_SKIP() << calm.skip_reason;
    }
    ASSERT_TRUE(calm.passed()) << calm;
    const Outcome seeded =
        SearchCase(body, {.seeds = 40, .profile = GetParam()}).outcome;
    EXPECT_TRUE(seeded.failures.empty()) << seeded;
  }
};

INSTANTIATE_TEST_SUITE_P(Profiles, Helpers,
                         testing::ValuesIn(BuiltInProfiles()),
                         [](const auto& test) {
                           std::string name = test.param;
                           std::erase_if(
                               name, [](char c) { return !std::isalnum(c); });
                           return name;
                         });

TEST_P(Helpers, ExchangeMessages) {
  Check([](Fabric& fabric) {
    fabric.Ranks(2, [](Rank& self) {
      Endpoint& endpoint = self.Open({.caps = FI_MSG});
      const fi_addr_t peer = endpoint.Peer(self.NameOf(1 - self.index()));
      for (const size_t size : {0, 1, 100, 3000}) {
        const std::string bytes(size, 'x');
        void* receive = endpoint.PostRecv({.size = 4000});
        self.Barrier();
        endpoint.Send(peer, bytes);
        const Completion received = endpoint.Await(receive);
        EXPECT_EQ(received.len, size);
        EXPECT_EQ(received.bytes, bytes);
      }
    });
  });
}

TEST_P(Helpers, SendMoreThanTheQueuesHold) {
  Check([](Fabric& fabric) {
    static constexpr uint64_t kCount = 40;
    fabric.Rank("sender", [](Rank& self) {
      Endpoint& endpoint =
          self.Open({.caps = FI_TAGGED, .selective_completion = true});
      const fi_addr_t receiver = endpoint.Peer("receiver");
      for (uint64_t tag = 0; tag < kCount; ++tag) {
        endpoint.PostSend(receiver, std::to_string(tag), {.tag = tag});
      }
      for (uint64_t i = 0; i < kCount; ++i)
        EXPECT_EQ(endpoint.AwaitTx().error, 0);
    });
    fabric.Rank("receiver", [](Rank& self) {
      Endpoint& endpoint = self.Open({.caps = FI_TAGGED});
      for (uint64_t tag = 0; tag < kCount; ++tag) {
        EXPECT_EQ(endpoint.Recv({.tag = tag}).bytes, std::to_string(tag));
      }
    });
  });
}

TEST_P(Helpers, ReadAndWriteAnExposedBuffer) {
  Check([](Fabric& fabric) {
    static const EndpointOptions options = {.caps = FI_MSG | FI_RMA};
    fabric.Rank("target", [](Rank& self) {
      Endpoint& endpoint = self.Open(options);
      endpoint.Peer("initiator");
      const Buffer& window = endpoint.Expose("window", 8);
      self.Barrier();
      EXPECT_EQ(window.view(), std::string("\0\0\0hello", 8));
    });
    fabric.Rank("initiator", [](Rank& self) {
      Endpoint& endpoint = self.Open(options);
      const RemoteBuffer window = endpoint.Remote("target", "window");
      endpoint.Write(window.At(3), "hello");
      EXPECT_EQ(endpoint.Read(window.At(4), 4), "ello");
      self.Barrier();
    });
  });
}

TEST_P(Helpers, WriteWithData) {
  Check([](Fabric& fabric) {
    fabric.Require(!fabric.profile().quirks.write_data_unimplemented,
                   "a quirk");
    static const EndpointOptions options = {
        .caps = FI_MSG | FI_RMA | FI_RMA_EVENT,
        .hints = [](fi_info& hints) { hints.domain_attr->cq_data_size = 4; }};
    fabric.Rank("target", [](Rank& self) {
      Endpoint& endpoint = self.Open(options);
      endpoint.Peer("initiator");
      endpoint.ExpectWriteData();
      const Buffer& window = endpoint.Expose("window", 2);
      EXPECT_EQ(endpoint.AwaitRx().data, 42);
      EXPECT_EQ(window.view(), "hi");
    });
    fabric.Rank("initiator", [](Rank& self) {
      Endpoint& endpoint = self.Open(options);
      endpoint.Write(endpoint.Remote("target", "window"), "hi", {.data = 42});
    });
  });
}

TEST_P(Helpers, Connect) {
  Check([](Fabric& fabric) {
    fabric.Rank("server", [](Rank& self) {
      Endpoint& endpoint = self.Accept("client", {.caps = FI_MSG});
      void* request = endpoint.PostRecv();
      self.Barrier();
      EXPECT_EQ(endpoint.Await(request).bytes, "ping");
    });
    fabric.Rank("client", [](Rank& self) {
      Endpoint& endpoint = self.Connect("server", {.caps = FI_MSG});
      self.Barrier();
      endpoint.Send(FI_ADDR_UNSPEC, "ping");
    });
  });
}

TEST_P(Helpers, ThreadsShareAnEndpoint) {
  Check([](Fabric& fabric) {
    fabric.Ranks(2, [](Rank& self) {
      Endpoint& endpoint = self.Open({.caps = FI_TAGGED});
      std::vector<std::jthread> threads;
      for (uint64_t tag = 0; tag < 3; ++tag) {
        threads.emplace_back([&, tag] {
          void* receive = endpoint.PostRecv({.tag = tag});
          endpoint.Send(endpoint.Peer(self.NameOf(1 - self.index())),
                        std::to_string(tag), {.tag = tag});
          EXPECT_EQ(endpoint.Await(receive).bytes, std::to_string(tag));
        });
      }
    });
  });
}

}  // namespace
}  // namespace fisim
