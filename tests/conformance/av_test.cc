// Address vectors, as fi_av(3) describes them.

#include <arpa/inet.h>
#include <netinet/in.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/conformance/harness.h"

namespace fisim::conformance {
namespace {

const Needs kSockets = {
    .hints = [](fi_info& hints) { hints.addr_format = FI_SOCKADDR_IN; }};

// Nothing is ever sent to these.
sockaddr_in Loopback(uint16_t port, uint32_t host = 0) {
  return {AF_INET, htons(port), {htonl(INADDR_LOOPBACK + host)}};
}

Domain SocketDomain(Rank& self) {
  Domain domain(self, kSockets);
  self.fabric().Require(domain.info->addr_format == FI_SOCKADDR_IN,
                        "the provider's addresses are not socket addresses");
  return domain;
}

fi_addr_t Insert(fid_av& av, uint16_t port) {
  const sockaddr_in address = Loopback(port);
  return InsertName(av,
                    {reinterpret_cast<const char*>(&address), sizeof address});
}

// "host offset:port", or "none".
std::string LookUp(fid_av& av, fi_addr_t value) {
  sockaddr_in address = {};
  size_t size = sizeof address;
  if (fi_av_lookup(&av, value, &address, &size) != 0) return "none";
  return absl::StrCat(ntohl(address.sin_addr.s_addr) - INADDR_LOOPBACK, ":",
                      ntohs(address.sin_port));
}

void PingPong(const Pair& pair, fi_av_type type) {
  pair(
      {.av_type = type},
      [](Side& me) {
        me->Send(me.peer, "ping");
        EXPECT_EQ(me->Recv().bytes, "pong");
      },
      [](Side& me) {
        EXPECT_EQ(me->Recv().bytes, "ping");
        me->Send(me.peer, "pong");
      });
}

CONFORMANCE_TEST(Av, ATableCarriesMessages) { PingPong(pair, FI_AV_TABLE); }
CONFORMANCE_TEST(Av, AMapCarriesMessages) { PingPong(pair, FI_AV_MAP); }

CONFORMANCE_TEST(Av, ATableCountsFromZero) {
  Solo(fabric, [](Rank& self) {
    const Domain domain = SocketDomain(self);
    const Owned<fid_av> av = domain.OpenAv({.type = FI_AV_TABLE, .count = 8});
    const std::array batch = {Loopback(7001), Loopback(7002)};
    ASSERT_EQ(fi_av_insert(av.get(), batch.data(), 2, nullptr, 0, nullptr), 2);
    EXPECT_EQ(Insert(*av, 7003), 2);
    EXPECT_EQ(LookUp(*av, 0), "0:7001");
    EXPECT_EQ(LookUp(*av, 1), "0:7002");
  });
}

CONFORMANCE_TEST(Av, MapValuesAreOpaqueByDefault) {
  OwnProfile(fabric);
  Solo(fabric, [](Rank& self) {
    const Domain domain = SocketDomain(self);
    const Owned<fid_av> av = domain.OpenAv({.type = FI_AV_MAP});
    for (uint16_t port = 7001; port < 7009; ++port) {
      const fi_addr_t value = Insert(*av, port);
      EXPECT_GT(value, 1000);
      EXPECT_EQ(LookUp(*av, value), absl::StrCat("0:", port));
    }
  });
}

CONFORMANCE_TEST(Av, GrowsPastItsCount) {
  Solo(fabric, [](Rank& self) {
    const Domain domain = SocketDomain(self);
    const Owned<fid_av> av = domain.OpenAv({.count = 2});
    std::vector<fi_addr_t> values;
    for (uint16_t i = 0; i < 40; ++i) values.push_back(Insert(*av, 7000 + i));
    for (uint16_t i = 0; i < 40; ++i) {
      EXPECT_EQ(LookUp(*av, values[i]), absl::StrCat("0:", 7000 + i));
    }
  });
}

CONFORMANCE_TEST(Av, RemovingOneEntryLeavesTheOthers) {
  Solo(fabric, [](Rank& self) {
    const Domain domain = SocketDomain(self);
    const Owned<fid_av> av = domain.OpenAv({.count = 8});
    fi_addr_t gone = Insert(*av, 7001);
    const fi_addr_t kept = Insert(*av, 7002);
    ASSERT_EQ(fi_av_remove(av.get(), &gone, 1, 0), 0);
    const fi_addr_t added = Insert(*av, 7003);
    EXPECT_EQ(LookUp(*av, kept), "0:7002");
    EXPECT_EQ(LookUp(*av, added), "0:7003");
  });
}

CONFORMANCE_TEST(Av, ARemovedPeerCanComeBack) {
  pair(
      {},
      [](Side& me) {
        ASSERT_EQ(fi_av_remove(me->av(), &me.peer, 1, 0), 0);
        me->Send(me->Insert(me.self.Fetch(me.peer_name, "name")), "back");
      },
      [](Side& me) {
        me.self.Publish("name", me->Address());
        EXPECT_EQ(me->Recv().bytes, "back");
      });
}

CONFORMANCE_TEST(Av, AShortLookupBufferGetsTheFullSize) {
  Solo(fabric, [](Rank& self) {
    const Domain domain = SocketDomain(self);
    const Owned<fid_av> av = domain.OpenAv();
    std::string buffer(sizeof(sockaddr_in), '.');
    size_t size = 4;
    fi_av_lookup(av.get(), Insert(*av, 7001), buffer.data(), &size);
    EXPECT_EQ(size, sizeof(sockaddr_in));
    EXPECT_EQ(buffer.substr(4), std::string(sizeof(sockaddr_in) - 4, '.'));
  });
}

CONFORMANCE_TEST(Av, SyncErrTellsWhichAddressFailed) {
  fabric.Suppress("av-address-malformed");
  Solo(fabric, [](Rank& self) {
    const Domain domain = SocketDomain(self);
    const Owned<fid_av> av = domain.OpenAv({.count = 8});
    std::array batch = {Loopback(7001), Loopback(7002), Loopback(7003)};
    batch[1] = {};
    std::array<fi_addr_t, 3> values = {};
    std::array status = {-1, 0, -1};
    EXPECT_EQ(fi_av_insert(av.get(), batch.data(), 3, values.data(),
                           FI_SYNC_ERR, status.data()),
              2);
    EXPECT_EQ(values[1], FI_ADDR_NOTAVAIL);
    EXPECT_EQ(status[0], 0);
    EXPECT_NE(status[1], 0);
    EXPECT_EQ(status[2], 0);
    EXPECT_EQ(LookUp(*av, values[2]), "0:7003");
  });
}

CONFORMANCE_TEST(Av, InsertsByNodeAndService) {
  Solo(fabric, [](Rank& self) {
    const Domain domain = SocketDomain(self);
    const Owned<fid_av> av = domain.OpenAv();
    fi_addr_t value = FI_ADDR_NOTAVAIL;
    const int inserted =
        fi_av_insertsvc(av.get(), "127.0.0.1", "7001", &value, 0, nullptr);
    RequireOffered(self, inserted - (inserted == 1), "fi_av_insertsvc");
    EXPECT_EQ(LookUp(*av, value), "0:7001");
  });
}

CONFORMANCE_TEST(Av, InsertsSymmetricRangesNodeByNode) {
  Solo(fabric, [](Rank& self) {
    const Domain domain = SocketDomain(self);
    const Owned<fid_av> av = domain.OpenAv({.count = 8});
    std::array<fi_addr_t, 4> values = {};
    const int inserted = fi_av_insertsym(av.get(), "127.0.0.1", 2, "7001", 2,
                                         values.data(), 0, nullptr);
    RequireOffered(self, std::min(inserted, 0), "fi_av_insertsym");
    EXPECT_EQ(inserted, 4);
    std::string all;
    for (const fi_addr_t value : values) all += LookUp(*av, value) + " ";
    EXPECT_EQ(all, "0:7001 0:7002 1:7001 1:7002 ");
  });
}

CONFORMANCE_TEST(Av, PrintsAnAddress) {
  Solo(fabric, [](Rank& self) {
    const Domain domain = SocketDomain(self);
    const Owned<fid_av> av = domain.OpenAv();
    const sockaddr_in address = Loopback(7001);
    std::array<char, 64> text = {};
    size_t size = text.size();
    EXPECT_EQ(fi_av_straddr(av.get(), &address, text.data(), &size),
              text.data());
    EXPECT_NE(std::strstr(text.data(), "127.0.0.1:7001"), nullptr)
        << text.data();
    EXPECT_EQ(size, std::strlen(text.data()) + 1);
  });
}

CONFORMANCE_TEST(Av, AnAsynchronousInsertEndsWithAnEvent) {
  Solo(fabric, [](Rank& self) {
    const Domain domain = SocketDomain(self);
    const Owned<fid_eq> eq = domain.OpenEq();
    const Owned<fid_av> av = domain.OpenAv({.count = 8, .flags = FI_EVENT});
    RequireOffered(self, fi_av_bind(av.get(), &eq->fid, 0), "fi_av_bind");
    const std::array batch = {Loopback(7001), Loopback(7002)};
    std::array<fi_addr_t, 2> values = {};
    ASSERT_EQ(
        fi_av_insert(av.get(), batch.data(), 2, values.data(), 0, &values), 0);
    uint32_t event = 0;
    fi_eq_entry entry = {};
    self.Await("FI_AV_COMPLETE", [&] {
      return fi_eq_read(eq.get(), &event, &entry, sizeof entry, 0) !=
             -FI_EAGAIN;
    });
    EXPECT_EQ(event, FI_AV_COMPLETE);
    EXPECT_EQ(entry.context, &values);
    EXPECT_EQ(entry.data, 2);
    EXPECT_EQ(LookUp(*av, values[1]), "0:7002");
  });
}

CONFORMANCE_TEST(Av, ANamedOneIsSharedWithItsMap) {
  Solo(fabric, [](Rank& self) {
    Needs needs = kSockets;
    needs.caps |= FI_SHARED_AV;
    const Domain domain(self, needs);
    // A real provider keeps the name in the machine's shared memory.
    const std::string name =
        self.fabric().simulated() ? "av" : absl::StrCat("fisim-av-", getpid());
    const auto open = [&](fi_av_attr& attr) {
      return Own<fid_av>(self, "a named AV", [&](fid_av** out) {
        return fi_av_open(domain.domain.get(), &attr, out, nullptr);
      });
    };
    fi_av_attr attr = {.type = FI_AV_MAP, .count = 8, .name = name.c_str()};
    const Owned<fid_av> writer = open(attr);
    const fi_addr_t value = Insert(*writer, 7001);
    EXPECT_NE(attr.map_addr, nullptr);
    attr.flags = FI_READ;

    const Owned<fid_av> reader = open(attr);

    EXPECT_EQ(LookUp(*reader, value), "0:7001");
  });
}

#ifdef FI_AV_USER_ID
CONFORMANCE_TEST(Av, AUserIdIsReportedAsTheSource) {
  constexpr fi_addr_t kId = 0xfeed;
  const EndpointOptions options =
      Needs{.caps = FI_MSG | FI_SOURCE | FI_AV_USER_ID}.Options();
  fabric.Rank("target", [&](Rank& self) {
    Endpoint& endpoint = self.Open(options);
    fi_addr_t value = kId;
    ASSERT_EQ(fi_av_insert(endpoint.av(), self.Fetch("sender", "name").data(),
                           1, &value, FI_AV_USER_ID, nullptr),
              1);
    self.Barrier();
    EXPECT_EQ(endpoint.Recv().source, kId);
    endpoint.Send(value, "reply");
  });
  fabric.Rank("sender", [&](Rank& self) {
    Endpoint& endpoint = self.Open(options);
    self.Publish("name", endpoint.Address());
    self.Barrier();
    endpoint.Send(endpoint.Peer("target"), "request");
    EXPECT_EQ(endpoint.Recv().bytes, "reply");
  });
  fabric.Run();
}
#endif

}  // namespace
}  // namespace fisim::conformance
