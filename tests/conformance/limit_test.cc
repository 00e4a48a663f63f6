// Each limit of a profile can be set, is advertised, and is enforced; and each
// mode that a profile demands is really used.

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "tests/conformance/harness.h"

namespace fisim::conformance {
namespace {

// Leaves every limit to the profile.
Needs Unhinted(uint64_t caps = FI_MSG) {
  return {.caps = caps, .hints = [](fi_info& hints) {
            hints.tx_attr->size = hints.rx_attr->size = 0;
            hints.ep_attr->max_msg_size = 0;
          }};
}

// Posts until a refusal has lasted too long to be a seed's whim, and gives the
// contexts of what was accepted. Takes nothing from the CQs.
std::vector<void*> Fill(Rank& self, Endpoint& endpoint,
                        absl::FunctionRef<ssize_t(void*)> post) {
  std::vector<void*> accepted;
  void* context = endpoint.NewContext();
  for (int refusals = 0; refusals < 100 && accepted.size() < 100;) {
    const ssize_t result = post(context);
    if (result == 0) {
      accepted.push_back(context);
      context = endpoint.NewContext();
      refusals = 0;
    } else {
      EXPECT_EQ(result, -FI_EAGAIN);
      ++refusals;
      self.ProgressFor(absl::Microseconds(100));
    }
  }
  return accepted;
}

std::vector<void*> FillWithSends(Side& me) {
  return Fill(me.self, me.endpoint, [&](void* context) {
    return fi_send(me.ep, "12345678", 8, nullptr, me.peer, context);
  });
}

// The target receives only after the initiator has filled its queue.
void ExpectAccepted(const Pair& pair, size_t expected) {
  pair(
      Unhinted(),
      [&](Side& me) {
        const std::vector<void*> sends = FillWithSends(me);
        EXPECT_EQ(sends.size(), expected);
        me.self.PublishValue("sent", sends.size());
        for (void* send : sends) me.Finish(send);
        me->Send(me.peer, "room again");
      },
      [](Side& me) {
        const auto sent = me.self.FetchValue<size_t>(me.peer_name, "sent");
        for (size_t i = 0; i < sent; ++i) me->Recv();
        me->Recv();
        me.ExpectQuiet();
      });
}

CONFORMANCE_TEST(Limit, TransmitQueue) {
  Profile& profile = OwnProfile(fabric);
  profile.tx_size = 5;
  profile.eager_limit = 0;
  ExpectAccepted(pair, 5);
}

// A seed may make any send wait for its match, which would blur these counts.
CONFORMANCE_TEST(Limit, UnexpectedMessages) {
  Profile& profile = OwnProfile(fabric);
  fabric.UseSeed(std::nullopt);
  profile.tx_size = 5;
  profile.unexpected_messages = 3;
  ExpectAccepted(pair, 3 + 5);
}

CONFORMANCE_TEST(Limit, UnexpectedBytes) {
  Profile& profile = OwnProfile(fabric);
  fabric.UseSeed(std::nullopt);
  profile.tx_size = 5;
  profile.unexpected_bytes = 20;
  ExpectAccepted(pair, 2 + 5);
}

CONFORMANCE_TEST(Limit, EagerSize) {
  OwnProfile(fabric).eager_limit = 100;
  fabric.UseSeed(std::nullopt);
  pair(
      {},
      [](Side& me) {
        me->Send(me.peer, Pattern(100));
        void* large = me->PostSend(me.peer, Pattern(101));
        me.ExpectQuiet();
        me.Barrier();
        me.Finish(large);
      },
      [](Side& me) {
        me.Barrier();
        EXPECT_EQ(me->Recv().len, 100);
        EXPECT_EQ(me->Recv().len, 101);
      });
}

CONFORMANCE_TEST(Limit, ReceiveQueue) {
  OwnProfile(fabric).rx_size = 5;
  Solo(fabric, [](Rank& self) {
    Endpoint& endpoint = self.Open(Unhinted().Options());
    EXPECT_EQ(endpoint.info().rx_attr->size, 5);
    EXPECT_EQ(Fill(self, endpoint,
                   [&](void* context) {
                     return fi_recv(endpoint.ep(), endpoint.NewBuffer(1).data(),
                                    1, nullptr, FI_ADDR_UNSPEC, context);
                   })
                  .size(),
              5);
  });
}

// Writes, never reading the CQ, which holds four entries.
void OverfillCq(Fabric& fabric, fi_resource_mgmt management,
                const std::function<void(Endpoint&, size_t)>& then) {
  OwnProfile(fabric).cq_size = 4;
  fabric.UseSeed(std::nullopt);
  Solo(fabric, [&](Rank& self) {
    Endpoint& endpoint =
        self.Open({.caps = FI_RMA, .hints = [&](fi_info& hints) {
                     hints.domain_attr->resource_mgmt = management;
                   }});
    endpoint.Expose("window", 100);
    const RemoteBuffer to = endpoint.Remote("solo", "window");
    uint64_t offset = 0;
    const size_t accepted = Fill(self, endpoint, [&](void* context) {
                              const ssize_t result = fi_write(
                                  endpoint.ep(), "x", 1, nullptr, to.peer,
                                  to.address + offset, to.key, context);
                              offset += result == 0;
                              if (result == 0)
                                self.ProgressFor(absl::Microseconds(100));
                              return result;
                            }).size();
    then(endpoint, accepted);
  });
}

CONFORMANCE_TEST(Limit, AFullCqRefusesPostsAndLosesNothing) {
  OverfillCq(fabric, FI_RM_ENABLED, [](Endpoint& endpoint, size_t accepted) {
    EXPECT_EQ(accepted, 4);
    for (size_t i = 0; i < accepted; ++i)
      EXPECT_EQ(endpoint.AwaitTx().error, 0);
  });
}

CONFORMANCE_TEST(Limit, AnUnmanagedCqOverruns) {
  fabric.Suppress("cq-overrun");
  OverfillCq(fabric, FI_RM_DISABLED, [](Endpoint& endpoint, size_t accepted) {
    EXPECT_GT(accepted, 4);
    fi_cq_tagged_entry entry = {};
    size_t entries = 0;
    ssize_t read = 0;
    while ((read = fi_cq_read(endpoint.tx_cq(), &entry, 1)) == 1 ||
           read == -FI_EAGAIN) {
      entries += read == 1;
    }
    EXPECT_LE(entries, 4);
    fi_cq_err_entry error = {};
    if (read == -FI_EAVAIL) fi_cq_readerr(endpoint.tx_cq(), &error, 0);
    EXPECT_EQ(read == -FI_EAVAIL ? error.err : -read, FI_EOVERRUN);
  });
}

// `post(me, n)` must work for `limit` and be refused for one more.
void ExpectBound(const Pair& pair, size_t limit,
                 const std::function<ssize_t(Side&, size_t)>& post) {
  pair(
      Unhinted(FI_MSG | FI_RMA),
      [&](Side& me) {
        EXPECT_LT(me->Post([&] { return post(me, limit + 1); }), 0);
        EXPECT_EQ(me->Post([&] { return post(me, limit); }), 0);
        me.Linger();
        me.Barrier();
      },
      [](Side& me) {
        me->Expose("window", 100);
        me->PostRecv();
        me.Barrier();
      });
}

CONFORMANCE_TEST(Limit, InjectSize) {
  OwnProfile(fabric).inject_size = 10;
  fabric.Suppress("inject-too-large");
  ExpectBound(pair, 10, [](Side& me, size_t size) {
    EXPECT_EQ(me.info.tx_attr->inject_size, 10);
    return fi_inject(me.ep, Pattern(size).data(), size, me.peer);
  });
}

CONFORMANCE_TEST(Limit, MessageSize) {
  OwnProfile(fabric).max_msg_size = 1024;
  fabric.Suppress("message-too-large");
  ExpectBound(pair, 1024, [](Side& me, size_t size) {
    EXPECT_EQ(me.info.ep_attr->max_msg_size, 1024);
    return fi_send(me.ep, me->NewBuffer(size).data(), size, nullptr, me.peer,
                   nullptr);
  });
}

CONFORMANCE_TEST(Limit, VectorLength) {
  OwnProfile(fabric).iov_limit = 2;
  fabric.Suppress("iov-limit-exceeded");
  ExpectBound(pair, 2, [](Side& me, size_t count) {
    EXPECT_EQ(me.info.tx_attr->iov_limit, 2);
    Segments from(me.endpoint, Pattern(9), count, Segments::Use::kMessage);
    return fi_sendv(me.ep, from.iov(), from.desc(), count, me.peer, nullptr);
  });
}

CONFORMANCE_TEST(Limit, RemoteVectorLength) {
  OwnProfile(fabric).rma_iov_limit = 2;
  fabric.Suppress("iov-limit-exceeded");
  ExpectBound(pair, 2, [](Side& me, size_t count) {
    EXPECT_EQ(me.info.tx_attr->rma_iov_limit, 2);
    const RemoteBuffer to = me.Remote("window");
    std::vector<fi_rma_iov> pieces;
    for (size_t i = 0; i < count; ++i)
      pieces.push_back({to.address + i, 1, to.key});
    const iovec iov = {me->NewBuffer(count).data(), count};
    const fi_msg_rma msg = {&iov, nullptr, 1, to.peer, pieces.data(), count};
    return fi_writemsg(me.ep, &msg, 0);
  });
}

CONFORMANCE_TEST(Limit, TagWidth) {
  OwnProfile(fabric).mem_tag_format = 0xaaaa;
  fabric.Suppress("tag-bits-reserved");
  pair(
      {.caps = FI_TAGGED},
      [](Side& me) { me->Send(me.peer, "cut", {.tag = 0x18001}); },
      [](Side& me) {
        EXPECT_EQ(me.info.ep_attr->mem_tag_format, 0xaaaa);
        EXPECT_EQ(me->Recv({.tag = 0x8001}).bytes, "cut");
      });
}

CONFORMANCE_TEST(Limit, CqDataWidth) {
  OwnProfile(fabric).cq_data_size = 4;
  fabric.Suppress("cq-data-unsupported");
  pair(
      {}, [](Side& me) { me->Send(me.peer, "", {.data = 0x1111111122222222}); },
      [](Side& me) {
        EXPECT_EQ(me.info.domain_attr->cq_data_size, 4);
        EXPECT_EQ(me->Recv().data, 0x22222222);
      });
}

CONFORMANCE_TEST(Mode, TheProviderWritesOnTheContextAndThePrefix) {
  OwnProfile(fabric).mode = FI_CONTEXT2 | FI_MSG_PREFIX;
  pair(
      {}, [](Side& me) { me->Send(me.peer, "x"); },
      [](Side& me) {
        Buffer& buffer = me->NewBuffer(1);
        fi_context2 context = {};
        ASSERT_EQ(me->Post([&] {
          return fi_recv(me.ep, buffer.message(), buffer.message_size(),
                         nullptr, FI_ADDR_UNSPEC, &context);
        }),
                  0);
        EXPECT_NE(context.internal[7], nullptr);
        me.Finish(&context);
        EXPECT_EQ(buffer.view(), "x");
        EXPECT_TRUE(std::any_of(buffer.message(), buffer.data(),
                                [](char byte) { return byte != 0; }));
      });
}

CONFORMANCE_TEST(Mode, WriteDataUsesUpAReceive) {
  OwnProfile(fabric).mode = FI_RX_CQ_DATA;
  pair(
      {.caps = FI_MSG | FI_RMA},
      [](Side& me) { me->Write(me.Remote("window"), "x", {.data = 1}); },
      [](Side& me) {
        me->Expose("window", 1);
        me.ExpectQuiet();
        EXPECT_TRUE(
            HasFlags(me.Finish(me->PostRecv()).flags, FI_REMOTE_CQ_DATA));
      });
}

CONFORMANCE_TEST(Mode, ALocalBufferNeedsItsDescriptor) {
  OwnProfile(fabric).mr_mode = FI_MR_LOCAL;
  fabric.Suppress("missing-local-descriptor");
  pair(
      {},
      [](Side& me) {
        EXPECT_EQ(me->Post([&] {
          return fi_send(me.ep, "x", 1, nullptr, me.peer, nullptr);
        }),
                  -FI_EINVAL);
      },
      [](Side&) {});
}

CONFORMANCE_TEST(Mode, AProvidersKeyComesOnlyWithEnabling) {
  OwnProfile(fabric).mr_mode = FI_MR_ENDPOINT | FI_MR_PROV_KEY;
  Solo(fabric, [](Rank& self) {
    Endpoint& endpoint = self.Open(Needs{.caps = FI_RMA}.Options());
    char memory = 0;
    const auto region = Own<fid_mr>(self, "fi_mr_reg", [&](fid_mr** out) {
      return fi_mr_reg(endpoint.domain(), &memory, 1, FI_REMOTE_READ, 0, 77, 0,
                       out, nullptr);
    });
    EXPECT_EQ(fi_mr_key(region.get()), FI_KEY_NOTAVAIL);
    ASSERT_EQ(fi_mr_bind(region.get(), &endpoint.ep()->fid, 0), 0);
    ASSERT_EQ(fi_mr_enable(region.get()), 0);
    EXPECT_NE(fi_mr_key(region.get()), FI_KEY_NOTAVAIL);
    EXPECT_NE(fi_mr_key(region.get()), 77);
  });
}

CONFORMANCE_TEST(Mode, ARegionServesOnlyTheEndpointThatItIsBoundTo) {
  OwnProfile(fabric).mr_mode = FI_MR_ENDPOINT;
  fabric.ExpectFinding("mr-not-enabled");
  Solo(fabric, [](Rank& self) {
    const Needs needs = {.caps = FI_RMA};
    const Domain domain(self, needs);
    const Owned<fid_av> av = domain.OpenAv();
    const Owned<fid_cq> cq = domain.OpenCq();
    const Owned<fid_ep> bound = domain.OpenEndpoint(*av, *cq);
    const Owned<fid_ep> other = domain.OpenEndpoint(*av, *cq);
    ASSERT_EQ(fi_enable(bound.get()), 0);
    ASSERT_EQ(fi_enable(other.get()), 0);
    char memory = '-';
    const auto region = Own<fid_mr>(self, "fi_mr_reg", [&](fid_mr** out) {
      return fi_mr_reg(domain.domain.get(), &memory, 1, FI_REMOTE_WRITE, 0, 77,
                       0, out, nullptr);
    });
    ASSERT_EQ(fi_mr_bind(region.get(), &bound->fid, 0), 0);
    ASSERT_EQ(fi_mr_enable(region.get()), 0);

    Endpoint& writer = self.Open(needs.Options());
    const auto hook =
        self.WhileWaiting([&] { fi_cq_read(cq.get(), nullptr, 0); });
    const auto write_through = [&](fid_ep& target, const char* text) {
      const RemoteBuffer to = {writer.Insert(NameOf(target.fid)), 0, 77, 1};
      return writer.Await(writer.PostWrite(to, text)).error;
    };
    EXPECT_EQ(write_through(*bound, "a"), 0);
    EXPECT_EQ(write_through(*other, "b"), FI_EACCES);
    EXPECT_EQ(memory, 'a');
  });
}

}  // namespace
}  // namespace fisim::conformance
