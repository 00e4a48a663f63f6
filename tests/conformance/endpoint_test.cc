// What fi_endpoint(3) offers beside transfers: scalable endpoints, shared
// contexts, aliases, options, threads, and the order of closing.

#include <rdma/fi_collective.h>

#include <array>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/conformance/harness.h"

namespace fisim::conformance {
namespace {

// Sends `text` and checks that the receive posted to `to` gets it.
void Relay(const Domain& domain, fid_cq& cq, fid_ep& from, fid_ep& to,
           fi_addr_t address, const std::string& text) {
  std::string inbox(text.size(), '\0');
  std::array<fi_context2, 2> contexts = {};
  domain.Post(cq, [&] {
    return fi_recv(&to, inbox.data(), inbox.size(), nullptr, FI_ADDR_UNSPEC,
                   &contexts[0]);
  });
  domain.Post(cq, [&] {
    return fi_send(&from, text.data(), text.size(), nullptr, address,
                   &contexts[1]);
  });
  EXPECT_NE(domain.Next(cq).op_context, domain.Next(cq).op_context);
  EXPECT_EQ(inbox, text);
}

CONFORMANCE_TEST(ScalableEndpoint, EachContextReachesEachOther) {
  constexpr int kBits = 2;
  constexpr int kCount = 3;
  Solo(fabric, [&](Rank& self) {
    const Domain domain(self, {.caps = FI_MSG | FI_NAMED_RX_CTX,
                               .plain_memory = true,
                               .hints = [&](fi_info& hints) {
                                 hints.ep_attr->tx_ctx_cnt = kCount;
                                 hints.ep_attr->rx_ctx_cnt = kCount;
                               }});
    const Owned<fid_av> av = domain.OpenAv({.rx_ctx_bits = kBits});
    const Owned<fid_cq> cq = domain.OpenCq();
    const auto sep = Own<fid_ep>(self, "fi_scalable_ep", [&](fid_ep** out) {
      return fi_scalable_ep(domain.domain.get(), domain.info.get(), out,
                            nullptr);
    });
    ASSERT_EQ(fi_scalable_ep_bind(sep.get(), &av->fid, 0), 0);
    std::vector<Owned<fid_ep>> tx;
    std::vector<Owned<fid_ep>> rx;
    for (int i = 0; i < kCount; ++i) {
      tx.push_back(Own<fid_ep>(self, "fi_tx_context", [&](fid_ep** out) {
        return fi_tx_context(sep.get(), i, nullptr, out, nullptr);
      }));
      rx.push_back(Own<fid_ep>(self, "fi_rx_context", [&](fid_ep** out) {
        return fi_rx_context(sep.get(), i, nullptr, out, nullptr);
      }));
      ASSERT_EQ(fi_ep_bind(tx[i].get(), &cq->fid, FI_TRANSMIT), 0);
      ASSERT_EQ(fi_ep_bind(rx[i].get(), &cq->fid, FI_RECV), 0);
      ASSERT_EQ(fi_enable(tx[i].get()), 0);
      ASSERT_EQ(fi_enable(rx[i].get()), 0);
    }
    ASSERT_EQ(fi_enable(sep.get()), 0);
    const fi_addr_t address = InsertName(*av, NameOf(sep->fid));
    for (int i = 0; i < kCount * kCount; ++i) {
      Relay(domain, *cq, *tx[i / kCount], *rx[i % kCount],
            fi_rx_addr(address, i % kCount, kBits), absl::StrCat("note ", i));
    }
  });
}

// Two endpoints that share a context of one direction.
void ShareAContext(Fabric& fabric, uint64_t direction) {
  Solo(fabric, [&](Rank& self) {
    const Domain domain(self,
                        {.plain_memory = true, .hints = [&](fi_info& hints) {
                           (direction == FI_RECV ? hints.ep_attr->rx_ctx_cnt
                                                 : hints.ep_attr->tx_ctx_cnt) =
                               FI_SHARED_CONTEXT;
                         }});
    const Owned<fid_av> av = domain.OpenAv();
    const Owned<fid_cq> cq = domain.OpenCq();
    Owned<fid_ep> srx;
    Owned<fid_stx> stx;
    if (direction == FI_RECV) {
      srx = Own<fid_ep>(self, "fi_srx_context", [&](fid_ep** out) {
        return fi_srx_context(domain.domain.get(), domain.info->rx_attr, out,
                              nullptr);
      });
    } else {
      stx = Own<fid_stx>(self, "fi_stx_context", [&](fid_stx** out) {
        return fi_stx_context(domain.domain.get(), domain.info->tx_attr, out,
                              nullptr);
      });
    }
    const std::array eps = {domain.OpenEndpoint(*av, *cq),
                            domain.OpenEndpoint(*av, *cq)};
    for (const Owned<fid_ep>& ep : eps) {
      ASSERT_EQ(fi_ep_bind(ep.get(), srx ? &srx->fid : &stx->fid, 0), 0);
      ASSERT_EQ(fi_enable(ep.get()), 0);
    }
    const std::array addresses = {InsertName(*av, NameOf(eps[0]->fid)),
                                  InsertName(*av, NameOf(eps[1]->fid))};
    for (int to = 0; to < 2; ++to) {
      Relay(domain, *cq, *eps[1 - to], srx ? *srx : *eps[to], addresses[to],
            absl::StrCat("to ", to));
    }
  });
}

CONFORMANCE_TEST(SharedContext, OneReceiveQueueServesTwoEndpoints) {
  ShareAContext(fabric, FI_RECV);
}
CONFORMANCE_TEST(SharedContext, OneTransmitQueueServesTwoEndpoints) {
  ShareAContext(fabric, FI_TRANSMIT);
}

// Under selective completion, a plain fi_send shows the default flags of `ep`.
void SendWithDefaultFlags(Side& me, fid_ep* ep, bool completes) {
  Buffer& buffer = me->NewBuffer("x");
  void* send = me.Start([&](void* context) {
    return fi_send(ep, buffer.message(), buffer.message_size(), buffer.desc(),
                   me.peer, context);
  });
  if (completes) me.Finish(send);
  me.Barrier();
  me.ExpectQuiet();
}

void ReceiveTwice(Side& me) {
  for (int i = 0; i < 2; ++i) {
    me->Recv();
    me.Barrier();
  }
}

const Needs kSilentByDefault = {
    .selective_completion = true,
    .hints = [](fi_info& hints) { hints.tx_attr->op_flags = 0; }};

CONFORMANCE_TEST(Endpoint, AnAliasHasDefaultFlagsOfItsOwn) {
  pair(
      kSilentByDefault,
      [](Side& me) {
        const auto alias =
            Own<fid_ep>(me.self, "fi_ep_alias", [&](fid_ep** out) {
              return fi_ep_alias(me.ep, out, FI_TRANSMIT | FI_COMPLETION);
            });
        SendWithDefaultFlags(me, alias.get(), true);
        SendWithDefaultFlags(me, me.ep, false);
      },
      ReceiveTwice);
}

CONFORMANCE_TEST(Endpoint, DefaultFlagsCanBeChanged) {
  pair(
      kSilentByDefault,
      [](Side& me) {
        SendWithDefaultFlags(me, me.ep, false);
        uint64_t flags = FI_TRANSMIT | FI_COMPLETION;
        RequireOffered(me.self, fi_control(&me.ep->fid, FI_SETOPSFLAG, &flags),
                       "FI_SETOPSFLAG");
        flags = FI_TRANSMIT;
        ASSERT_EQ(fi_control(&me.ep->fid, FI_GETOPSFLAG, &flags), 0);
        EXPECT_TRUE(HasFlags(flags, FI_COMPLETION));
        SendWithDefaultFlags(me, me.ep, true);
      },
      ReceiveTwice);
}

CONFORMANCE_TEST(Endpoint, AShortNameBufferGetsTheFullSize) {
  Solo(fabric, [](Rank& self) {
    Endpoint& endpoint = self.Open(Needs{}.Options());
    char byte = 0;
    size_t size = 1;
    EXPECT_EQ(fi_getname(&endpoint.ep()->fid, &byte, &size), -FI_ETOOSMALL);
    EXPECT_EQ(size, endpoint.Address().size());
  });
}

CONFORMANCE_TEST(Endpoint, RefusesAnUnknownOption) {
  Solo(fabric, [](Rank& self) {
    size_t value = 0;
    size_t size = sizeof value;
    EXPECT_EQ(fi_getopt(&self.Open(Needs{}.Options()).ep()->fid,
                        FI_OPT_ENDPOINT, 9999, &value, &size),
              -FI_ENOPROTOOPT);
  });
}

CONFORMANCE_TEST(Endpoint, WhatItUsesCannotBeClosed) {
  fabric.Suppress("close-while-referenced");
  Solo(fabric, [](Rank& self) {
    Endpoint& endpoint = self.Open(Needs{}.Options());
    for (fid* used : {&endpoint.tx_cq()->fid, &endpoint.av()->fid,
                      &endpoint.domain()->fid, &endpoint.fabric()->fid}) {
      ASSERT_EQ(fi_close(used), -FI_EBUSY) << "class " << used->fclass;
    }
  });
}

CONFORMANCE_TEST(Endpoint, ThreadsShareOne) {
  constexpr uint64_t kThreads = 4;
  constexpr int kEach = 10;
  const auto in_threads = [](const std::function<void(uint64_t, int)>& step) {
    std::vector<std::jthread> threads;
    for (uint64_t tag = 0; tag < kThreads; ++tag) {
      threads.emplace_back([&step, tag] {
        for (int i = 0; i < kEach; ++i) step(tag, i);
      });
    }
  };
  pair(
      {.caps = FI_TAGGED, .order = FI_ORDER_SAS},
      [&](Side& me) {
        in_threads([&](uint64_t tag, int i) {
          me->Send(me.peer, absl::StrCat(tag, "/", i), {.tag = tag});
        });
      },
      [&](Side& me) {
        in_threads([&](uint64_t tag, int i) {
          EXPECT_EQ(me->Recv({.tag = tag}).bytes, absl::StrCat(tag, "/", i));
        });
      });
}

CONFORMANCE_TEST(Endpoint, CallsThatAreNotOfferedSaySo) {
  OwnProfile(fabric);
  Solo(fabric, [](Rank& self) {
    Endpoint& endpoint = self.Open(Needs{}.Options());
    fid_ep* ep = endpoint.ep();
    fid_mc* group = nullptr;
    fid_av_set* set = nullptr;
    fi_av_set_attr set_attr = {};
    fi_collective_attr collective = {};
    void* ops = nullptr;
    const std::string name = endpoint.Address();
    EXPECT_EQ(fi_join(ep, name.data(), 0, &group, nullptr), -FI_ENOSYS);
    EXPECT_EQ(fi_av_set(endpoint.av(), &set_attr, &set, nullptr), -FI_ENOSYS);
    EXPECT_EQ(
        fi_query_collective(endpoint.domain(), FI_BARRIER, &collective, 0),
        -FI_ENOSYS);
    EXPECT_EQ(fi_barrier(ep, 0, nullptr), -FI_ENOSYS);
    EXPECT_EQ(fi_broadcast(ep, nullptr, 0, nullptr, 0, 0, FI_INT8, 0, nullptr),
              -FI_ENOSYS);
    EXPECT_EQ(fi_allreduce(ep, nullptr, 0, nullptr, nullptr, nullptr, 0,
                           FI_INT8, FI_SUM, 0, nullptr),
              -FI_ENOSYS);
    for (fid* object : {&ep->fid, &endpoint.av()->fid, &endpoint.tx_cq()->fid,
                        &endpoint.domain()->fid, &endpoint.fabric()->fid}) {
      EXPECT_EQ(fi_open_ops(object, "no such ops", 0, &ops, nullptr),
                -FI_ENOSYS);
      EXPECT_EQ(fi_control(object, 9999, nullptr), -FI_ENOSYS);
    }
  });
}

}  // namespace
}  // namespace fisim::conformance
