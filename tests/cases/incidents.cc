#include "tests/cases/incidents.h"

#include <arpa/inet.h>
#include <netinet/in.h>

#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

#include "tests/cases/port.h"

namespace fisim::cases {
namespace {

// FI_MR_BASIC, whose name later headers warn about.
constexpr int kMrBasic = 1;

void WriteAndCount(Side& me, Form form, WriteTally& tally) {
  me->Expose("slots", kWrites);
  const RemoteBuffer slots = me.Remote("slots");
  Buffer& source = me->NewBuffer("x");
  const iovec iov = {source.data(), 1};
  void* desc = source.desc();
  me.Barrier();
  while (tally.accepted < kWrites || tally.arrived < kWrites) {
    if (tally.accepted < kWrites) {
      const fi_rma_iov slot = {slots.address + tally.accepted, 1, slots.key};
      const fi_msg_rma msg = {&iov, &desc, 1, me.peer, &slot, 1, nullptr, 42};
      const ssize_t result = fi_writemsg(me.ep, &msg, FI_REMOTE_CQ_DATA);
      if (result == 0) {
        ++tally.accepted;
        continue;
      }
      ASSERT_EQ(result, -FI_EAGAIN) << fi_strerror(static_cast<int>(-result));
      if (tally.first_refused == 0) tally.first_refused = tally.accepted + 1;
    }
    fi_cq_tagged_entry entry;
    if (fi_cq_read(me->rx_cq(), &entry, 1) == 1) ++tally.arrived;
    // The writes ask for no entries, but their failures come here.
    if (form == kCorrected) {
      ASSERT_EQ(fi_cq_read(me->tx_cq(), &entry, 1), -FI_EAGAIN);
    }
  }
}

void InThreads(const std::function<void(uint64_t first_tag)>& body) {
  std::vector<std::jthread> threads;
  for (uint64_t tag = 0; tag < kThreadedSends; tag += 16) {
    threads.emplace_back(body, tag);
  }
}

bool IsLoopback(const fi_info& info) {
  const auto* address = static_cast<const sockaddr_in*>(info.src_addr);
  return address != nullptr && address->sin_family == AF_INET &&
         ntohl(address->sin_addr.s_addr) == INADDR_LOOPBACK;
}

// Any result that reaches other hosts; the first, if the host has only
// loopback.
const fi_info& FirstBeyondLoopback(const fi_info& list) {
  for (const fi_info* info = &list; info != nullptr; info = info->next) {
    if (!IsLoopback(*info)) return *info;
  }
  return list;
}

constexpr uint16_t kServerPort = 7910;

EndpointOptions OldSocketsOptions() {
  return {.caps = FI_MSG | FI_SOURCE,
          .av_type = FI_AV_MAP,
          .version = FI_VERSION(1, 4),
          .hints = [](fi_info& hints) {
            hints.addr_format = FI_SOCKADDR_IN;
            hints.mode &= FI_CONTEXT;
            hints.domain_attr->mr_mode = 0;
          }};
}

}  // namespace

void WriteWithCqData(Fabric& fabric, Form form, WriteTally& tally) {
  const bool mistaken = form == kMistaken;
  WriteTally second;
  Two(
      fabric,
      {.caps =
           FI_RMA | FI_REMOTE_WRITE | FI_RMA_EVENT | (mistaken ? 0 : FI_WRITE),
       // gni accepts this order without giving it, so the fix does without.
       .order = mistaken ? FI_ORDER_WAW | FI_ORDER_RMA_WAW : 0,
       // The author left the size to the provider.
       .depth = mistaken ? 0U : 500U,
       .cq_data_size = 4,
       .selective_completion = true,
       .hints =
           [](fi_info& hints) {
             hints.mode = FI_CONTEXT | FI_CONTEXT2;
             hints.domain_attr->mr_mode = kMrBasic;
           }},
      [&](Side& me) { WriteAndCount(me, form, tally); },
      [&](Side& me) { WriteAndCount(me, form, second); });
}

void SendBetweenOwnEndpoints(Fabric& fabric, Form form, Completions& done) {
  constexpr uint64_t kFirstTag = 0x00761ff800000000;
  Solo(fabric, [&](Rank& self) {
    const EndpointOptions options = Needs{
        .caps = FI_TAGGED | FI_DIRECTED_RECV, .hints = [&](fi_info& hints) {
          if (form == kCorrected) {
            hints.ep_attr->mem_tag_format = 0xaaaaaaaaaaaaaaaa;
          }
        }}.Options();
    Endpoint& tx = self.Open(options);
    Endpoint& rx = self.Open(options);
    const fi_addr_t destination = tx.Insert(rx.Address());
    const fi_addr_t source = rx.Insert((form == kMistaken ? rx : tx).Address());
    for (uint64_t i = 0; i < 4; ++i) {
      rx.PostRecv({.tag = kFirstTag + i, .from = source});
    }
    for (uint64_t i = 0; i < 4; ++i) {
      tx.PostSend(destination, "to myself", {.tag = kFirstTag + i});
    }
    for (; done.sends < 4; ++done.sends) ASSERT_EQ(tx.AwaitTx().error, 0);
    for (; done.receives < 4; ++done.receives) {
      ASSERT_EQ(rx.AwaitRx().bytes, "to myself");
    }
  });
}

void SendFromThreads(Fabric& fabric, Culprit culprit, Completions& done) {
  constexpr size_t kSize = 16 << 10;
  constexpr uint64_t kUnlucky = 37;
  const auto payload = [](const Side& me, uint64_t tag) {
    return Pattern(conformance::OutOfOrderSize(me.info, kSize), tag);
  };
  if (culprit == Culprit::kFailedReceive) {
    fabric.Inject("fail trecv tag=37 err=FI_EIO");
  } else if (culprit == Culprit::kStuckSend) {
    fabric.Inject("hold tsend tag=37");
  }
  const auto sender = [&](Side& me) {
    InThreads([&](uint64_t first) {
      for (uint64_t tag = first; tag < first + 16; ++tag) {
        me->PostSend(me.peer, payload(me, tag), {.tag = tag});
      }
    });
    while (done.sends < kThreadedSends) done.sends += me->AwaitTx().error == 0;
  };
  const auto receiver = [&](Side& me) {
    InThreads([&](uint64_t first) {
      for (uint64_t tag = first; tag < first + 16; ++tag) {
        const bool slips = culprit == Culprit::kWrongTag && tag == kUnlucky;
        me->PostRecv({.tag = slips ? tag - 1 : tag, .size = kSize});
      }
    });
    while (done.receives < kThreadedSends) {
      const Completion got = me->AwaitRx();
      if (got.error != 0) continue;
      EXPECT_TRUE(SameBytes(got.bytes, payload(me, got.tag & 0xff)));
      ++done.receives;
    }
  };
  Two(fabric,
      {.caps = FI_TAGGED,
       .order = FI_ORDER_SAS,
       .depth = kThreadedSends,
       .hints =
           [&](fi_info& hints) {
             hints.ep_attr->max_msg_size = kSize;
             if (culprit == Culprit::kThreadLevel) {
               hints.domain_attr->threading = FI_THREAD_DOMAIN;
             }
           }},
      sender, receiver);
}

void GreetAnotherHost(Fabric& fabric, Form form, std::string& domain) {
  fabric.Ranks(2, [&](Rank& self) {
    EndpointOptions options = {.caps = FI_MSG, .version = FI_VERSION(1, 5)};
    const InfoPtr list = self.GetInfo(*self.Hints(options), options.version);
    const fi_info& chosen =
        form == kMistaken ? *list : FirstBeyondLoopback(*list);
    options.hints = [&](fi_info& hints) {
      std::free(hints.domain_attr->name);
      hints.domain_attr->name = strdup(chosen.domain_attr->name);
    };
    Endpoint& endpoint = self.Open(options);
    if (self.index() == 0) {
      domain = chosen.domain_attr->name;
      endpoint.Send(endpoint.Peer("rank1"), "hello");
    } else {
      EXPECT_EQ(endpoint.Recv().bytes, "hello");
    }
  });
  fabric.Run();
}

void AskForAtomics(Fabric& fabric, Form form) {
  Solo(fabric, [&](Rank& self) {
    const InfoPtr hints = self.Hints({.caps = FI_MSG | FI_RMA | FI_ATOMIC});
    fi_info* info = nullptr;
    const auto ask = [&] {
      return fi_getinfo(FI_VERSION(1, 5), nullptr, nullptr, 0, hints.get(),
                        &info);
    };
    int result = ask();
    if (result == -FI_ENODATA && form == kCorrected) {
      // The program can send its updates as messages instead.
      hints->caps &= ~FI_ATOMIC;
      result = ask();
    }
    ASSERT_EQ(result, 0) << fi_strerror(-result);
    fi_freeinfo(info);
  });
}

void ReplyToAClient(Fabric& fabric, Slip slip, std::string& replied_to) {
  fabric.Rank("server", [&](Rank& self) {
    Endpoint& endpoint = OpenOnPort(self, OldSocketsOptions(), kServerPort);
    endpoint.Insert(endpoint.Address());
    self.Publish("address", endpoint.Address());
    const Completion request = endpoint.Recv();
    const fi_addr_t client = endpoint.Insert(request.bytes);
    endpoint.PostRecv();  // For the next client.
    endpoint.Send(slip == Slip::kRepliesToZero ? 0 : client, "reply");
    self.ProgressFor(absl::Milliseconds(1));
    if (endpoint.PollRx()) replied_to = self.name();
  });
  fabric.Rank("client", [&](Rank& self) {
    Endpoint& endpoint = self.Open(OldSocketsOptions());
    auto server = self.FetchValue<sockaddr_in>("server", "address");
    if (slip == Slip::kNoHtons) server.sin_port = kServerPort;
    endpoint.Send(
        endpoint.Insert({reinterpret_cast<char*>(&server), sizeof server}),
        endpoint.Address());
    EXPECT_EQ(endpoint.Recv().bytes, "reply");
    replied_to = self.name();
  });
  fabric.Run();
}

}  // namespace fisim::cases
