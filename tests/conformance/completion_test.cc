// Completion queues, as fi_cq(3) describes them: formats, levels, sources and
// error entries.

#include <array>
#include <cstring>
#include <set>
#include <string>
#include <vector>

#include "tests/conformance/harness.h"

namespace fisim::conformance {
namespace {

// FI_ORDER_STRICT, which later headers deprecate.
constexpr uint64_t kOrderStrict = 0x1ff;

// Reads two entries of one format into an array, and checks that the provider
// writes nothing behind them.
template <typename Entry>
void ReadFormat(const Pair& pair, fi_cq_format format) {
  pair(
      {.caps = FI_TAGGED, .cq_data_size = 4, .cq_format = format},
      [](Side& me) {
        me.Barrier();
        me->Send(me.peer, "four", {.tag = 5, .data = 6});
        me->Send(me.peer, "four", {.tag = 5, .data = 6});
      },
      [](Side& me) {
        std::set<void*> contexts = {me->PostRecv({.tag = 5}),
                                    me->PostRecv({.tag = 5})};
        me.Barrier();
        std::array<Entry, 3> entries = {};
        entries[2].op_context = &entries;
        size_t count = 0;
        me.self.Await("two entries", [&] {
          const ssize_t read =
              fi_cq_read(me->rx_cq(), &entries[count], 2 - count);
          if (read > 0) count += read;
          return count == 2;
        });
        EXPECT_EQ(entries[2].op_context, &entries);
        for (const Entry& entry : {entries[0], entries[1]}) {
          EXPECT_EQ(contexts.erase(entry.op_context), 1);
          if constexpr (requires { entry.len; }) {
            EXPECT_TRUE(HasFlags(entry.flags, FI_TAGGED | FI_RECV));
            const bool prefixed = (me.info.mode & FI_MSG_PREFIX) != 0;
            EXPECT_EQ(entry.len,
                      4 + (prefixed ? me.info.ep_attr->msg_prefix_size : 0));
          }
          if constexpr (requires { entry.data; }) {
            EXPECT_EQ(entry.data, 6);
          }
          if constexpr (requires { entry.tag; }) {
            EXPECT_EQ(entry.tag & 0xff, 5);
          }
        }
      });
}

CONFORMANCE_TEST(Cq, ContextFormat) {
  ReadFormat<fi_cq_entry>(pair, FI_CQ_FORMAT_CONTEXT);
}
CONFORMANCE_TEST(Cq, MsgFormat) {
  ReadFormat<fi_cq_msg_entry>(pair, FI_CQ_FORMAT_MSG);
}
CONFORMANCE_TEST(Cq, DataFormat) {
  ReadFormat<fi_cq_data_entry>(pair, FI_CQ_FORMAT_DATA);
}
CONFORMANCE_TEST(Cq, TaggedFormat) {
  ReadFormat<fi_cq_tagged_entry>(pair, FI_CQ_FORMAT_TAGGED);
}

CONFORMANCE_TEST(Cq, AnEmptyQueueSaysTryAgain) {
  Solo(fabric, [](Rank& self) {
    Endpoint& endpoint = self.Open(Needs{}.Options());
    fi_cq_tagged_entry entry = {};
    fi_addr_t source = 0;
    fi_cq_err_entry error = {};
    EXPECT_EQ(fi_cq_read(endpoint.rx_cq(), &entry, 1), -FI_EAGAIN);
    EXPECT_EQ(fi_cq_readfrom(endpoint.rx_cq(), &entry, 1, &source), -FI_EAGAIN);
    EXPECT_EQ(fi_cq_readerr(endpoint.rx_cq(), &error, 0), -FI_EAGAIN);
  });
}

CONFORMANCE_TEST(Cq, AnErrorStaysUntilItIsFetched) {
  Solo(fabric, [](Rank& self) {
    Endpoint& endpoint = self.Open(Needs{}.Options());
    void* receive = endpoint.PostRecv();
    RequireOffered(self, fi_cancel(&endpoint.ep()->fid, receive), "fi_cancel");
    fid_cq* cq = endpoint.rx_cq();
    fi_cq_tagged_entry entry = {};
    self.Await("the error",
               [&] { return fi_cq_read(cq, &entry, 1) == -FI_EAVAIL; });
    EXPECT_EQ(fi_cq_read(cq, &entry, 1), -FI_EAVAIL);
    fi_cq_err_entry error = {};
    ASSERT_EQ(fi_cq_readerr(cq, &error, 0), 1);
    EXPECT_EQ(error.op_context, receive);
    EXPECT_EQ(error.err, FI_ECANCELED);
    EXPECT_TRUE(HasFlags(error.flags, FI_RECV));
    std::array<char, 128> text = {};
    EXPECT_NE(fi_cq_strerror(cq, error.prov_errno, error.err_data, text.data(),
                             text.size()),
              nullptr);
    EXPECT_EQ(fi_cq_read(cq, &entry, 1), -FI_EAGAIN);
  });
}

TRANSFER_TEST(Cq, SelectiveCompletionReportsOnlyWhatAsks) {
  const auto post = [](Side& me, Buffer& buffer, auto call, uint64_t flags) {
    iovec iov = {buffer.message(), buffer.message_size()};
    void* desc = buffer.desc();
    return me.Start([&](void* context) {
      const fi_msg msg = {&iov, &desc, 1, me.peer, context};
      return call(me.ep, &msg, flags);
    });
  };
  pair(
      {.order = FI_ORDER_SAS, .selective_completion = true},
      [&](Side& me) {
        post(me, me->NewBuffer("quiet"), fi_sendmsg, 0);
        void* loud =
            post(me, me->NewBuffer("loud!"), fi_sendmsg, FI_COMPLETION);
        EXPECT_EQ(me->AwaitTx().context, loud);
        me.Barrier();
        me.ExpectQuiet();
      },
      [&](Side& me) {
        Buffer& first = me->NewBuffer(5);
        post(me, first, fi_recvmsg, 0);
        void* loud = post(me, me->NewBuffer(5), fi_recvmsg, FI_COMPLETION);
        EXPECT_EQ(me->AwaitRx().context, loud);
        me.self.Await("the quiet one", [&] { return first.view() == "quiet"; });
        me.Barrier();
        me.ExpectQuiet();
      });
}

// Whatever the level, the buffer is the sender's again.
void CompleteAt(const Pair& pair, uint64_t level) {
  pair(
      {.tx_flags = level},
      [&](Side& me) {
        Buffer& buffer = me->NewBuffer(Pattern(1000));
        me.Do([&](void* context) {
          return fi_send(me.ep, buffer.message(), buffer.message_size(),
                         buffer.desc(), me.peer, context);
        });
        std::memset(buffer.data(), 0, buffer.size());
      },
      [](Side& me) {
        EXPECT_TRUE(SameBytes(me->Recv().bytes, Pattern(1000)));
      });
}

TRANSFER_TEST(Level, InjectComplete) { CompleteAt(pair, FI_INJECT_COMPLETE); }
TRANSFER_TEST(Level, TransmitComplete) {
  CompleteAt(pair, FI_TRANSMIT_COMPLETE);
}
TRANSFER_TEST(Level, DeliveryComplete) {
  CompleteAt(pair, FI_DELIVERY_COMPLETE);
}

CONFORMANCE_TEST(Level, MatchCompleteWaitsForTheReceive) {
  pair(
      {.caps = FI_TAGGED, .tx_flags = FI_MATCH_COMPLETE},
      [](Side& me) {
        void* send = me->PostSend(me.peer, "x", {.flags = FI_MATCH_COMPLETE});
        me.ExpectQuiet();
        me.Barrier();
        me.Finish(send);
      },
      [](Side& me) {
        me.Barrier();
        EXPECT_EQ(me->Recv().bytes, "x");
      });
}

CONFORMANCE_TEST(Source, NamesASenderThatIsInTheAv) {
  fabric.Ranks(3, [](Rank& self) {
    Endpoint& endpoint = self.Open(Needs{.caps = FI_MSG | FI_SOURCE}.Options());
    if (self.index() != 0) {
      const fi_addr_t target = endpoint.Peer("rank0");
      self.Barrier();
      endpoint.Send(target, self.name());
      return;
    }
    endpoint.Peer("rank1");
    endpoint.Peer("rank2");
    self.Barrier();
    for (int i = 0; i < 2; ++i) {
      const Completion got = endpoint.Recv();
      EXPECT_EQ(got.source, endpoint.Peer(got.bytes));
    }
  });
}

void FromAStranger(Fabric& fabric, uint64_t caps,
                   const std::function<void(Endpoint&)>& server) {
  const EndpointOptions options = Needs{.caps = caps}.Options();
  fabric.Rank("server", [&](Rank& self) { server(self.Open(options)); });
  fabric.Rank("stranger", [&](Rank& self) {
    Endpoint& endpoint = self.Open(options);
    endpoint.Send(endpoint.Peer("server"), endpoint.Address());
    EXPECT_EQ(endpoint.Recv().bytes, "welcome");
  });
  fabric.Run();
}

CONFORMANCE_TEST(Source, IsNotAvailableForAStranger) {
  FromAStranger(fabric, FI_MSG | FI_SOURCE, [](Endpoint& endpoint) {
    const Completion got = endpoint.Recv();
    EXPECT_EQ(got.source, FI_ADDR_NOTAVAIL);
    endpoint.Send(endpoint.Insert(got.bytes), "welcome");
  });
}

CONFORMANCE_TEST(Source, SourceErrGivesAStrangersAddress) {
  FromAStranger(fabric, FI_MSG | FI_SOURCE | FI_SOURCE_ERR,
                [](Endpoint& endpoint) {
                  const Completion got = endpoint.Await(endpoint.PostRecv());
                  ASSERT_EQ(got.error, FI_EADDRNOTAVAIL);
                  EXPECT_EQ(got.len, got.err_data.size());
                  endpoint.Send(endpoint.Insert(got.err_data), "welcome");
                });
}

// Each backlog is longer than the last, and starts where that one ended.
CONFORMANCE_TEST(Cq, LosesNothingAsItsBacklogGrows) {
  OwnProfile(fabric);
  Solo(fabric, [](Rank& self) {
    Endpoint& endpoint = self.Open(Needs{.depth = 512}.Options());
    const fi_addr_t itself = endpoint.Insert(endpoint.Address());
    char byte = 0;
    for (const int backlog : {3, 10, 30, 100, 300}) {
      std::set<void*> pending;
      for (int i = 0; i < backlog; ++i) {
        void* context = *pending.insert(endpoint.NewContext()).first;
        while (fi_recv(endpoint.ep(), nullptr, 0, nullptr, FI_ADDR_UNSPEC,
                       context) == -FI_EAGAIN) {
        }
        while (fi_inject(endpoint.ep(), &byte, 0, itself) == -FI_EAGAIN) {
          fi_cq_read(endpoint.tx_cq(), nullptr, 0);
        }
      }
      while (!pending.empty()) {
        ASSERT_EQ(pending.erase(endpoint.AwaitRx().context), 1);
      }
    }
  });
}

// The first is too long to be sent at once, so the second ends before it.
std::vector<void*> SendLongThenShort(Side& me) {
  return {me->PostSend(me.peer, Pattern(101)), me->PostSend(me.peer, "short")};
}

CONFORMANCE_TEST(Cq, StrictOrderHoldsAShortSendBehindALongOne) {
  OwnProfile(fabric).eager_limit = 100;
  pair(
      {.order = FI_ORDER_SAS,
       .hints =
           [](fi_info& hints) { hints.tx_attr->comp_order = kOrderStrict; }},
      [](Side& me) {
        const std::vector<void*> sends = SendLongThenShort(me);
        me.ExpectQuiet();
        me.Barrier();
        for (void* send : sends) EXPECT_EQ(me->AwaitTx().context, send);
      },
      [](Side& me) {
        me.Barrier();
        EXPECT_EQ(me->Recv().len, 101);
        EXPECT_EQ(me->Recv().bytes, "short");
      });
}

CONFORMANCE_TEST(Cq, StrictOrderHoldsAShortReceiveBehindALongOne) {
  OwnProfile(fabric).eager_limit = 100;
  pair(
      {.order = FI_ORDER_SAS,
       .hints =
           [](fi_info& hints) { hints.rx_attr->comp_order = kOrderStrict; }},
      [](Side& me) {
        me.Barrier();
        for (void* send : SendLongThenShort(me)) me.Finish(send);
      },
      [](Side& me) {
        void* receives[] = {me->PostRecv(), me->PostRecv()};
        me.Barrier();
        for (void* each : receives) EXPECT_EQ(me->AwaitRx().context, each);
      });
}

// fi_endpoint(3): it waits until all earlier operations have completed.
CONFORMANCE_TEST(Level, AFenceWaitsForASendThatIsNotYetMatched) {
  OwnProfile(fabric).eager_limit = 100;
  pair(
      {.caps = FI_TAGGED | FI_FENCE},
      [](Side& me) {
        void* first = me->PostSend(me.peer, Pattern(101), {.tag = 1});
        me->Send(me.peer, "fenced", {.tag = 2, .flags = FI_FENCE});
        me.Finish(first);
      },
      [](Side& me) {
        void* fenced = me->PostRecv({.tag = 2});
        me.ExpectQuiet();
        EXPECT_EQ(me->Recv({.tag = 1}).len, 101);
        EXPECT_EQ(me.Finish(fenced).bytes, "fenced");
      });
}

}  // namespace
}  // namespace fisim::conformance
