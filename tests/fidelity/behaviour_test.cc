// What no probe can check here: behaviours of the profiles that are read from
// libfabric's source, and that what `strict` offers is what it then does.

#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "tests/conformance/harness.h"

namespace fisim::conformance {
namespace {

using ::testing::Contains;
using ::testing::Field;
using ::testing::HasSubstr;

// For each operation, the bits of the datatypes that a kind of call takes.
using Table = std::map<fi_op, uint32_t>;
struct Offered {
  Table plain;
  Table fetching;
  size_t most_elements = 0;
};

Offered AtomicsOf(const char* profile, fi_ep_type type) {
  Offered offered;
  const auto body = [&](Rank& self) {
    const Domain domain(self, {.caps = FI_ATOMIC}, type);
    for (const uint64_t flags :
         std::vector<uint64_t>{0, FI_FETCH_ATOMIC, FI_COMPARE_ATOMIC}) {
      for (int op = FI_MIN; op <= FI_MSWAP; ++op) {
        for (int datatype = FI_INT8; datatype <= FI_UINT128; ++datatype) {
          fi_atomic_attr attr = {};
          if (fi_query_atomic(domain.domain.get(),
                              static_cast<fi_datatype>(datatype),
                              static_cast<fi_op>(op), &attr, flags) != 0) {
            continue;
          }
          Table& table = flags == 0 ? offered.plain : offered.fetching;
          table[static_cast<fi_op>(op)] |= 1U << datatype;
          offered.most_elements = std::max(offered.most_elements, attr.count);
        }
      }
    }
  };
  const Outcome outcome = RunCase([&](Fabric& fabric) { Solo(fabric, body); },
                                  {.profile = profile});
  EXPECT_TRUE(outcome.passed()) << outcome;
  return offered;
}

Table With(Table table, const Table& more) {
  table.insert(more.begin(), more.end());
  return table;
}

// verbs_ep.c: vrb_query_atomic.
TEST(Atomics, OfVerbs) {
  const Offered offered = AtomicsOf("verbs", FI_EP_MSG);
  EXPECT_EQ(offered.plain, (Table{{FI_ATOMIC_WRITE, 0x3c0}}));
  EXPECT_EQ(
      offered.fetching,
      (Table{{FI_SUM, 0x3c0}, {FI_ATOMIC_READ, 0x3c0}, {FI_CSWAP, 0x3c0}}));
  EXPECT_EQ(offered.most_elements, 1);
}

// gnix_atomic.c: __gnix_amo_cmds and the two tables after it.
TEST(Atomics, OfGni) {
  const Offered offered = AtomicsOf("gni", FI_EP_RDM);
  const Table plain = {
      {FI_MIN, 0x350}, {FI_MAX, 0x350}, {FI_SUM, 0x1f0},         {FI_BOR, 0xf0},
      {FI_BAND, 0xf0}, {FI_BXOR, 0xf0}, {FI_ATOMIC_WRITE, 0x3f0}};
  EXPECT_EQ(offered.plain, plain);
  EXPECT_EQ(offered.fetching, With(plain, {{FI_ATOMIC_READ, 0x3f0},
                                           {FI_CSWAP, 0x3f0},
                                           {FI_MSWAP, 0xf0}}));
  EXPECT_EQ(offered.most_elements, 1);
}

// cxip_atomic.c: _cxip_amo_valid.
TEST(Atomics, OfCxi) {
  const Offered offered = AtomicsOf("cxi", FI_EP_RDM);
  const Table plain = {{FI_MIN, 0x3ff}, {FI_MAX, 0x3ff},
                       {FI_SUM, 0xfff}, {FI_LOR, 0xff},
                       {FI_LAND, 0xff}, {FI_LXOR, 0xff},
                       {FI_BOR, 0xff},  {FI_BAND, 0xff},
                       {FI_BXOR, 0xff}, {FI_ATOMIC_WRITE, 0xfff}};
  EXPECT_EQ(offered.plain, plain);
  EXPECT_EQ(offered.fetching, With(plain, {{FI_ATOMIC_READ, 0xfff},
                                           {FI_CSWAP, 0xcfff},
                                           {FI_CSWAP_NE, 0xfff},
                                           {FI_CSWAP_LE, 0x3ff},
                                           {FI_CSWAP_LT, 0x3ff},
                                           {FI_CSWAP_GE, 0x3ff},
                                           {FI_CSWAP_GT, 0x3ff},
                                           {FI_MSWAP, 0xff}}));
  EXPECT_EQ(offered.most_elements, 1);
}

// rxm_atomic.c: rxm_ep_query_atomic, which is as shm's but for the count.
TEST(Atomics, OfRxmOverVerbs) {
  const Offered offered = AtomicsOf("verbs-rxm", FI_EP_RDM);
  const Offered measured = AtomicsOf("shm", FI_EP_RDM);
  EXPECT_EQ(offered.plain, measured.plain);
  EXPECT_EQ(offered.fetching, measured.fetching);
  EXPECT_EQ(offered.most_elements, 16288);
}

FABRIC_TEST(Atomics, ThatAProfileLacksAreRefused) {
  fabric.UseProfile("cxi");
  fabric.ExpectFinding("atomic-unsupported");
  fabric.ExpectFinding("atomic-count-invalid");
  Solo(fabric, [](Rank& self) {
    Endpoint& me = self.Open({.caps = FI_ATOMIC});
    me.Expose("words", 8);
    const RemoteBuffer to = me.Remote("solo", "words");
    const uint32_t words[2] = {};
    const auto post = [&](fi_op op, size_t count) {
      return fi_inject_atomic(me.ep(), words, count, to.peer, to.address,
                              to.key, FI_UINT32, op);
    };
    EXPECT_EQ(post(FI_PROD, 1), -FI_EOPNOTSUPP);
    EXPECT_EQ(post(FI_SUM, 2), -FI_EMSGSIZE);
  });
}

// Binds a shared transmit context to an enabled endpoint and closes it first,
// as Sandia OpenSHMEM does.
Outcome BindLate(const char* profile, int expected, size_t tx_ctx_cnt = 0) {
  const auto body = [&](Rank& self) {
    Endpoint& me = self.Open({.hints = [&](fi_info& hints) {
      hints.ep_attr->tx_ctx_cnt = tx_ctx_cnt;
    }});
    fid_stx* shared = nullptr;
    ASSERT_EQ(fi_stx_context(me.domain(), nullptr, &shared, nullptr), 0);
    EXPECT_EQ(fi_ep_bind(me.ep(), &shared->fid, 0), expected);
    me.Send(me.Peer("solo"), "after");
    EXPECT_EQ(fi_close(&shared->fid), 0);
    EXPECT_EQ(me.Recv().bytes, "after");
  };
  const Outcome outcome = RunCase(
      [&](Fabric& fabric) {
        fabric.ExpectFinding("bind-after-enable");
        if (tx_ctx_cnt != 0) fabric.ExpectFinding("shared-context-misuse");
        Solo(fabric, body);
      },
      {.profile = profile});
  EXPECT_TRUE(outcome.passed()) << outcome;
  return outcome;
}

TEST(SharedContext, BoundAfterEnableIsReportedByItsOwnClass) {
  EXPECT_THAT(
      BindLate("default", 0).findings,
      Contains(Field(&Finding::summary, HasSubstr("solo/stx1 to solo/ep0"))));
  BindLate("default", 0, FI_SHARED_CONTEXT);
  BindLate("sockets", 0);
  BindLate("gni", -FI_EOPBADSTATE);  // gnix_ep.c: gnix_ep_bind.
}

// cxip_ep.c: cxip_free_endpoint.
FABRIC_TEST(Region, HoldsTheEndpointOfCxi) {
  fabric.UseProfile("cxi");
  Solo(fabric, [](Rank& self) {
    Endpoint& me = self.Open({.caps = FI_RMA});
    Buffer& window = me.Expose("window", 8);
    EXPECT_EQ(fi_close(&me.ep()->fid), -FI_EBUSY);
    me.Write(me.Remote("solo", "window"), "still up");
    EXPECT_EQ(window.view(), "still up");
  });
}

FABRIC_TEST(Region, OfDmaBuffersIsRefused) {
  Solo(fabric, [](Rank& self) {
    constexpr uint64_t kDmaBuf = uint64_t{1} << 40;
    // As an iovec, an fi_mr_dmabuf is its descriptor and its offset.
    const uint64_t dmabuf[4] = {3, 4096, 4096, 0};
    const fi_mr_attr attr = {.mr_iov = reinterpret_cast<const iovec*>(dmabuf),
                             .iov_count = 1,
                             .access = FI_REMOTE_WRITE};
    fid_mr* region = nullptr;
    EXPECT_EQ(fi_mr_regattr(self.Open({.caps = FI_RMA}).domain(), &attr,
                            kDmaBuf, &region),
              -FI_EBADFLAGS);
  });
}

FABRIC_TEST(Offer, OfNoInjectHolds) {
  OwnProfile(fabric).unhinted.inject_size = 0;
  fabric.ExpectFinding("inject-too-large");
  Solo(fabric, [](Rank& self) {
    Endpoint& me = self.Open();
    EXPECT_EQ(me.info().tx_attr->inject_size, 0);
    EXPECT_EQ(fi_inject(me.ep(), "x", 1, me.Peer("solo")), -FI_EMSGSIZE);
  });
}

FABRIC_TEST(Offer, OfFewContextsHolds) {
  OwnProfile(fabric).unhinted.max_ep_contexts = 4;
  Solo(fabric, [](Rank& self) {
    const Domain domain(self, {});
    fid_ep* scalable = nullptr;
    const auto open = [&](size_t count) {
      domain.info->ep_attr->tx_ctx_cnt = count;
      return fi_scalable_ep(domain.domain.get(), domain.info.get(), &scalable,
                            nullptr);
    };
    EXPECT_EQ(open(5), -FI_EINVAL);
    ASSERT_EQ(open(4), 0);
    EXPECT_EQ(fi_close(&scalable->fid), 0);
  });
}

TEST(Offer, OfHintedTagFieldsHolds) {
  const auto receive = [](uint64_t format, uint64_t ignore) {
    return RunCase([=](Fabric& fabric) {
      Solo(fabric, [=](Rank& self) {
        self.Open({.hints =
                       [=](fi_info& hints) {
                         hints.ep_attr->mem_tag_format = format;
                       }})
            .PostRecv({.tag = 0, .ignore = ignore});
      });
    });
  };
  EXPECT_TRUE(receive(0x30ff, 0x30ff).passed());
  EXPECT_TRUE(receive(0x70ff, 0x7000).passed());
  EXPECT_TRUE(receive(0x30ff, ~uint64_t{0}).passed());
  EXPECT_THAT(receive(0x30ff, 0x0300).findings,
              Contains(Field(&Finding::rule, "tag-mask-invalid")));
}

// Two writes of 64 bytes to one place, under FI_ORDER_WAW.
SearchOutcome SearchOverwrites(size_t hinted_size) {
  return SearchCase(
      [=](Fabric& fabric) {
        Pair(fabric, FI_EP_RDM)(
            {.caps = FI_RMA,
             .order = FI_ORDER_WAW,
             .hints =
                 [=](fi_info& hints) {
                   hints.ep_attr->max_order_waw_size = hinted_size;
                 }},
            [](Side& me) {
              const RemoteBuffer window = me.Remote("window");
              void* first = me->PostWrite(window, Pattern(64, 1));
              me->Write(window, Pattern(64, 2));
              me.Finish(first);
              me.Barrier();
            },
            [](Side& me) {
              const Buffer& window = me->Expose("window", 64);
              me.Barrier();
              EXPECT_TRUE(SameBytes(window.view(), Pattern(64, 2)));
            });
      },
      {.seeds = 300});
}

TEST(Offer, OfAnOrderedSizeOrdersNothingLonger) {
  EXPECT_TRUE(SearchOverwrites(63).failing_seed);
  EXPECT_EQ(SearchOverwrites(64).failing_seed, std::nullopt);
  // The kit's helpers ask for all of it, unless the test says otherwise.
  EXPECT_EQ(SearchOverwrites(0).failing_seed, std::nullopt);
}

TEST(Offer, ToTheKitsHelpersHasCqDataAndLongMessages) {
  const SearchOutcome search = SearchCase(
      [](Fabric& fabric) {
        Solo(fabric, [](Rank& self) {
          Endpoint& me = self.Open();
          const std::string bytes(17 << 20, 'x');
          void* send = me.PostSend(me.Peer("solo"), bytes, {.data = 7});
          EXPECT_EQ(me.Recv({.size = bytes.size()}).data, 7);
          me.Await(send);
        });
      },
      {.seeds = 10});
  EXPECT_EQ(search.seeds_run, 10);
  EXPECT_EQ(search.failing_seed, std::nullopt) << search.outcome;
}

}  // namespace
}  // namespace fisim::conformance
