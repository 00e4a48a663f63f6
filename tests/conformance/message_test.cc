// Every form of the calls of fi_msg(3) and fi_tagged(3).

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/conformance/harness.h"

namespace fisim::conformance {
namespace {

constexpr uint64_t kTag = 0x5a;
constexpr uint64_t kData = 0x89abcdef;
constexpr size_t kSmall = 8;

enum class Form : uint8_t {
  kPlain,
  kVector,
  kMsg,
  kWithData,
  kMsgWithData,
  kInject,
  kInjectData,
  kMsgWithInject,
};

bool CarriesData(Form form) {
  return form == Form::kWithData || form == Form::kMsgWithData ||
         form == Form::kInjectData;
}
bool IsInjectCall(Form form) {
  return form == Form::kInject || form == Form::kInjectData;
}
bool Injects(Form form) {
  return IsInjectCall(form) || form == Form::kMsgWithInject;
}

size_t SegmentCount(Form form, size_t size, size_t limit) {
  if (form != Form::kVector && form != Form::kMsg) return 1;
  return std::clamp<size_t>(size, 1, limit);
}

uint64_t FlagsOf(Form form) {
  return FI_COMPLETION | (CarriesData(form) ? FI_REMOTE_CQ_DATA : 0) |
         (Injects(form) ? FI_INJECT : 0);
}

ssize_t SendUntagged(Side& me, Form form, Segments& from, void* context) {
  const auto [base, size] = *from.iov();
  const fi_msg msg = {from.iov(), from.desc(), from.count(),
                      me.peer,    context,     kData};
  switch (form) {
    case Form::kPlain:
      return fi_send(me.ep, base, size, *from.desc(), me.peer, context);
    case Form::kVector:
      return fi_sendv(me.ep, from.iov(), from.desc(), from.count(), me.peer,
                      context);
    case Form::kWithData:
      return fi_senddata(me.ep, base, size, *from.desc(), kData, me.peer,
                         context);
    case Form::kInject:
      return fi_inject(me.ep, base, size, me.peer);
    case Form::kInjectData:
      return fi_injectdata(me.ep, base, size, kData, me.peer);
    default:
      return fi_sendmsg(me.ep, &msg, FlagsOf(form));
  }
}

ssize_t SendTagged(Side& me, Form form, Segments& from, void* context) {
  const auto [base, size] = *from.iov();
  const fi_msg_tagged msg = {from.iov(), from.desc(), from.count(), me.peer,
                             kTag,       0,           context,      kData};
  switch (form) {
    case Form::kPlain:
      return fi_tsend(me.ep, base, size, *from.desc(), me.peer, kTag, context);
    case Form::kVector:
      return fi_tsendv(me.ep, from.iov(), from.desc(), from.count(), me.peer,
                       kTag, context);
    case Form::kWithData:
      return fi_tsenddata(me.ep, base, size, *from.desc(), kData, me.peer, kTag,
                          context);
    case Form::kInject:
      return fi_tinject(me.ep, base, size, me.peer, kTag);
    case Form::kInjectData:
      return fi_tinjectdata(me.ep, base, size, kData, me.peer, kTag);
    default:
      return fi_tsendmsg(me.ep, &msg, FlagsOf(form));
  }
}

ssize_t Receive(Side& me, uint64_t kind, Form form, Segments& into,
                void* context) {
  const auto [base, size] = *into.iov();
  const bool tagged = kind == FI_TAGGED;
  constexpr fi_addr_t kAny = FI_ADDR_UNSPEC;
  if (form == Form::kVector) {
    return tagged ? fi_trecvv(me.ep, into.iov(), into.desc(), into.count(),
                              kAny, kTag, 0, context)
                  : fi_recvv(me.ep, into.iov(), into.desc(), into.count(), kAny,
                             context);
  }
  if (form == Form::kMsg) {
    const fi_msg msg = {into.iov(), into.desc(), into.count(), kAny, context};
    const fi_msg_tagged tagged_msg = {
        into.iov(), into.desc(), into.count(), kAny, kTag, 0, context};
    return tagged ? fi_trecvmsg(me.ep, &tagged_msg, FI_COMPLETION)
                  : fi_recvmsg(me.ep, &msg, FI_COMPLETION);
  }
  return tagged
             ? fi_trecv(me.ep, base, size, *into.desc(), kAny, kTag, 0, context)
             : fi_recv(me.ep, base, size, *into.desc(), kAny, context);
}

std::vector<size_t> SizesFor(const Side& me, Form form) {
  if (!Injects(form)) return InterestingSizes(me.info);
  return {
      0, 1,
      std::min(me.info.tx_attr->inject_size, me.info.ep_attr->max_msg_size)};
}

// Sends a message of each size in one form of call, and receives it in the
// like form. `kind` is FI_MSG or FI_TAGGED.
void Exchange(const Pair& pair, uint64_t kind, Form form) {
  const auto sender = [&](Side& me) {
    for (const size_t size : SizesFor(me, form)) {
      SCOPED_TRACE(absl::StrCat(size, " bytes"));
      Segments from(me.endpoint, Pattern(size, size),
                    SegmentCount(form, size, me.info.tx_attr->iov_limit),
                    Segments::Use::kMessage);
      me.Barrier();
      void* send = me.Start([&](void* context) {
        return (kind == FI_TAGGED ? SendTagged : SendUntagged)(me, form, from,
                                                               context);
      });
      if (Injects(form)) from.Overwrite();
      if (!IsInjectCall(form)) {
        EXPECT_TRUE(HasFlags(me.Finish(send).flags, kind | FI_SEND));
      }
    }
    me.Barrier();
    me.ExpectQuiet();
  };
  const auto receiver = [&](Side& me) {
    for (const size_t size : SizesFor(me, form)) {
      SCOPED_TRACE(absl::StrCat(size, " bytes"));
      const size_t room = std::min(size + 3, me.info.ep_attr->max_msg_size);
      Segments into(me.endpoint, std::string(room, '\0'),
                    SegmentCount(form, room, me.info.rx_attr->iov_limit),
                    Segments::Use::kMessage);
      void* receive = me.Start([&](void* context) {
        return Receive(me, kind, form, into, context);
      });
      me.Barrier();
      const Completion got = me.Finish(receive);
      EXPECT_TRUE(HasFlags(got.flags, kind | FI_RECV));
      EXPECT_EQ(got.len, size);
      EXPECT_TRUE(
          SameBytes(into.Gather().substr(0, size), Pattern(size, size)));
      EXPECT_EQ((got.flags & FI_REMOTE_CQ_DATA) != 0, CarriesData(form));
      if (CarriesData(form)) {
        EXPECT_EQ(got.data, kData);
      }
      if (kind == FI_TAGGED) {
        EXPECT_EQ(got.tag & 0xffff, kTag);
      }
    }
    me.Barrier();
  };
  pair({.caps = kind,
        .inject_size = Injects(form) ? kSmall : 0,
        .cq_data_size = CarriesData(form) ? 4U : 0U},
       sender, receiver);
}

TRANSFER_TEST(Message, Send) { Exchange(pair, FI_MSG, Form::kPlain); }
TRANSFER_TEST(Message, SendVector) { Exchange(pair, FI_MSG, Form::kVector); }
TRANSFER_TEST(Message, SendMsg) { Exchange(pair, FI_MSG, Form::kMsg); }
TRANSFER_TEST(Message, SendData) { Exchange(pair, FI_MSG, Form::kWithData); }
TRANSFER_TEST(Message, DataFlag) { Exchange(pair, FI_MSG, Form::kMsgWithData); }
TRANSFER_TEST(Message, Inject) { Exchange(pair, FI_MSG, Form::kInject); }
TRANSFER_TEST(Message, InjectData) {
  Exchange(pair, FI_MSG, Form::kInjectData);
}
TRANSFER_TEST(Message, InjectFlag) {
  Exchange(pair, FI_MSG, Form::kMsgWithInject);
}
TRANSFER_TEST(Tagged, Send) { Exchange(pair, FI_TAGGED, Form::kPlain); }
TRANSFER_TEST(Tagged, SendVector) { Exchange(pair, FI_TAGGED, Form::kVector); }
TRANSFER_TEST(Tagged, SendMsg) { Exchange(pair, FI_TAGGED, Form::kMsg); }
TRANSFER_TEST(Tagged, SendData) { Exchange(pair, FI_TAGGED, Form::kWithData); }
TRANSFER_TEST(Tagged, DataFlag) {
  Exchange(pair, FI_TAGGED, Form::kMsgWithData);
}
TRANSFER_TEST(Tagged, Inject) { Exchange(pair, FI_TAGGED, Form::kInject); }
TRANSFER_TEST(Tagged, InjectData) {
  Exchange(pair, FI_TAGGED, Form::kInjectData);
}
TRANSFER_TEST(Tagged, InjectFlag) {
  Exchange(pair, FI_TAGGED, Form::kMsgWithInject);
}

TRANSFER_TEST(Message, ArrivesInOrderUnderSendAfterSend) {
  constexpr size_t kCount = 12;
  const auto size = [](const Side& me, size_t i) {
    return i % 3 == 0 ? InterestingSizes(me.info).back() : kSmall;
  };
  pair(
      {.order = FI_ORDER_SAS},
      [&](Side& me) {
        std::vector<void*> sends;
        for (size_t i = 0; i < kCount; ++i) {
          sends.push_back(me->PostSend(me.peer, Pattern(size(me, i), i)));
        }
        for (void* send : sends) me.Finish(send);
      },
      [&](Side& me) {
        std::vector<void*> receives;
        for (size_t i = 0; i < kCount; ++i) {
          receives.push_back(me->PostRecv({.size = size(me, i)}));
        }
        for (size_t i = 0; i < kCount; ++i) {
          EXPECT_TRUE(
              SameBytes(me.Finish(receives[i]).bytes, Pattern(size(me, i), i)));
        }
      });
}

TRANSFER_TEST(Message, WaitsForALateReceive) {
  const auto sizes = [](const Side& me) {
    return std::vector{kSmall, InterestingSizes(me.info).back()};
  };
  pair(
      {},
      [&](Side& me) {
        for (const size_t size : sizes(me)) {
          void* send = me->PostSend(me.peer, Pattern(size));
          me.Barrier();
          me.Finish(send);
          me.Barrier();
        }
      },
      [&](Side& me) {
        for (const size_t size : sizes(me)) {
          me.Barrier();
          me.ExpectQuiet();
          EXPECT_TRUE(SameBytes(me->Recv({.size = size}).bytes, Pattern(size)));
          me.Barrier();
        }
      });
}

TRANSFER_TEST(Message, KeepsItsCqDataWhileItWaits) {
  pair(
      {.cq_data_size = 4},
      [](Side& me) { me->Send(me.peer, "x", {.data = kData}); },
      [](Side& me) {
        me.Linger();
        const Completion got = me->Recv();
        EXPECT_TRUE(HasFlags(got.flags, FI_REMOTE_CQ_DATA));
        EXPECT_EQ(got.data, kData);
      });
}

TRANSFER_TEST(Message, ARunOfMoreGoesOutWithItsLastSend) {
  pair(
      {.order = FI_ORDER_SAS},
      [](Side& me) {
        void* first = me->PostSend(me.peer, "one", {.flags = FI_MORE});
        void* second = me->PostSend(me.peer, "two", {.flags = FI_MORE});
        void* last = me->PostSend(me.peer, "three");
        for (void* send : {first, second, last}) me.Finish(send);
      },
      [](Side& me) {
        for (const char* text : {"one", "two", "three"}) {
          EXPECT_EQ(me->Recv().bytes, text);
        }
      });
}

TRANSFER_TEST(Message, TruncationStaysInsideTheBuffer) {
  fabric.Suppress("message-truncated");
  pair(
      {},
      // The sender may hear of it or not.
      [](Side& me) { me->Await(me->PostSend(me.peer, "0123456789")); },
      [](Side& me) {
        Buffer& buffer = me->NewBuffer("..........");
        me->Await(me.Start([&](void* context) {
          return fi_recv(me.ep, buffer.message(), buffer.message_size() - 6,
                         buffer.desc(), FI_ADDR_UNSPEC, context);
        }));
        EXPECT_EQ(buffer.view().substr(4), "......");
      });
}

TRANSFER_TEST(Message, TruncationReportsTheExcess) {
  fabric.Suppress("message-truncated");
  pair(
      {}, [](Side& me) { me->Await(me->PostSend(me.peer, "0123456789")); },
      [](Side& me) {
        const Completion got = me->Await(me->PostRecv({.size = 4}));
        EXPECT_EQ(got.error, FI_ETRUNC);
        EXPECT_EQ(got.len, 4);
        EXPECT_EQ(got.olen, 6);
        EXPECT_TRUE(HasFlags(got.flags, FI_RECV));
      });
}

void CancelThenReceive(const Pair& pair, uint64_t kind) {
  pair(
      {.caps = kind},
      [](Side& me) {
        me.Barrier();
        me->Send(me.peer, "for the second");
      },
      [](Side& me) {
        void* first = me->PostRecv();
        void* second = me->PostRecv();
        RequireOffered(me.self,
                       me->Post([&] { return fi_cancel(&me.ep->fid, first); }),
                       "fi_cancel");
        EXPECT_EQ(me->Await(first).error, FI_ECANCELED);
        me.Barrier();
        EXPECT_EQ(me.Finish(second).bytes, "for the second");
        me.ExpectQuiet();
      });
}

TRANSFER_TEST(Message, CancelRemovesOneReceive) {
  CancelThenReceive(pair, FI_MSG);
}
TRANSFER_TEST(Tagged, CancelRemovesOneReceive) {
  CancelThenReceive(pair, FI_TAGGED);
}

CONFORMANCE_TEST(Message, CancelAfterCompletionAddsNoEntry) {
  pair(
      {}, [](Side& me) { me->Send(me.peer, "done"); },
      [](Side& me) {
        void* receive = me->PostRecv();
        me.Finish(receive);
        const ssize_t result = fi_cancel(&me.ep->fid, receive);
        EXPECT_TRUE(result == 0 || result == -FI_ENOENT) << result;
        me.ExpectQuiet();
      });
}

CONFORMANCE_TEST(Message, ReachesItsOwnEndpoint) {
  Solo(fabric, [](Rank& self) {
    Endpoint& endpoint = self.Open(Needs{}.Options());
    void* receive = endpoint.PostRecv();
    endpoint.Send(endpoint.Insert(endpoint.Address()), "to myself");
    EXPECT_EQ(endpoint.Await(receive).bytes, "to myself");
  });
}

}  // namespace
}  // namespace fisim::conformance
