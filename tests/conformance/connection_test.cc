// The connections of fi_cm(3), the event queues of fi_eq(3), and datagrams.

#include <array>
#include <cstring>
#include <set>
#include <string>

#include "tests/conformance/harness.h"

namespace fisim::conformance {
namespace {

struct Event {
  uint32_t type = 0;
  int error = 0;
  fid* object = nullptr;
  InfoPtr request;
  std::string data;
};

Event NextEvent(Rank& self, fid_eq& eq) {
  alignas(fi_eq_cm_entry) std::array<char, 1024> buffer = {};
  Event event;
  ssize_t size = 0;
  self.Await("an event", [&] {
    size = fi_eq_read(&eq, &event.type, buffer.data(), buffer.size(), 0);
    return size != -FI_EAGAIN;
  });
  if (size == -FI_EAVAIL) {
    fi_eq_err_entry error = {};
    EXPECT_GT(fi_eq_readerr(&eq, &error, 0), 0);
    return {.error = error.err,
            .object = error.fid,
            .data = {static_cast<char*>(error.err_data), error.err_data_size}};
  }
  const auto* entry = reinterpret_cast<fi_eq_cm_entry*>(buffer.data());
  EXPECT_GE(size, static_cast<ssize_t>(sizeof *entry));
  event.object = entry->fid;
  if (event.type == FI_CONNREQ) event.request.reset(entry->info);
  // A provider may pad the data with zeros.
  event.data = buffer.data() + sizeof *entry;
  return event;
}

// The objects of one end of a connection.
struct End {
  explicit End(Rank& self)
      : domain(self, {.plain_memory = true}, FI_EP_MSG),
        eq(domain.OpenEq()),
        cq(domain.OpenCq()) {}

  void Listen() {
    listener = Own<fid_pep>(domain.self, "fi_passive_ep", [&](fid_pep** out) {
      return fi_passive_ep(domain.fabric.get(), domain.info.get(), out,
                           nullptr);
    });
    ASSERT_EQ(fi_pep_bind(listener.get(), &eq->fid, 0), 0);
    ASSERT_EQ(fi_listen(listener.get()), 0);
    domain.self.Publish("listener", NameOf(listener->fid));
  }

  void Open(fi_info& info) {
    ep = Own<fid_ep>(domain.self, "fi_endpoint", [&](fid_ep** out) {
      return fi_endpoint(domain.domain.get(), &info, out, nullptr);
    });
    ASSERT_EQ(fi_ep_bind(ep.get(), &eq->fid, 0), 0);
    ASSERT_EQ(fi_ep_bind(ep.get(), &cq->fid, FI_TRANSMIT | FI_RECV), 0);
    ASSERT_EQ(fi_enable(ep.get()), 0);
  }

  void Connect(absl::string_view data) {
    Open(*domain.info);
    const std::string name = domain.self.Fetch("server", "listener");
    ASSERT_EQ(fi_connect(ep.get(), name.data(), data.data(), data.size()), 0);
  }

  Event Next() const { return NextEvent(domain.self, *eq); }

  Domain domain;
  Owned<fid_eq> eq;
  Owned<fid_cq> cq;
  Owned<fid_pep> listener;
  Owned<fid_ep> ep;
};

std::string PeerOf(fid_ep& ep) {
  std::string name(256, '\0');
  size_t size = name.size();
  EXPECT_EQ(fi_getpeer(&ep, name.data(), &size), 0);
  name.resize(size);
  return name;
}

CONFORMANCE_TEST(Connection, CarriesDataBothWaysAndKnowsItsPeer) {
  fabric.Rank("server", [](Rank& self) {
    End end(self);
    end.Listen();
    const Event request = end.Next();
    ASSERT_EQ(request.type, FI_CONNREQ);
    EXPECT_EQ(request.object, &end.listener->fid);
    EXPECT_EQ(request.data, "knock");
    end.Open(*request.request);
    ASSERT_EQ(fi_accept(end.ep.get(), "enter", 5), 0);
    const Event connected = end.Next();
    EXPECT_EQ(connected.type, FI_CONNECTED);
    EXPECT_EQ(connected.object, &end.ep->fid);
    EXPECT_EQ(PeerOf(*end.ep), self.Fetch("client", "name"));
    self.Barrier();
  });
  fabric.Rank("client", [](Rank& self) {
    End end(self);
    end.Connect("knock");
    const Event connected = end.Next();
    ASSERT_EQ(connected.type, FI_CONNECTED) << connected.error;
    EXPECT_EQ(connected.object, &end.ep->fid);
    EXPECT_EQ(connected.data, "enter");
    self.Publish("name", NameOf(end.ep->fid));
    self.Barrier();
  });
}

CONFORMANCE_TEST(Connection, ARejectionCarriesItsReason) {
  fabric.Rank("server", [](Rank& self) {
    End end(self);
    end.Listen();
    const Event request = end.Next();
    ASSERT_EQ(request.type, FI_CONNREQ);
    ASSERT_EQ(fi_reject(end.listener.get(), request.request->handle, "full", 4),
              0);
    self.Barrier();
  });
  fabric.Rank("client", [](Rank& self) {
    End end(self);
    end.Connect("");
    const Event refused = end.Next();
    EXPECT_EQ(refused.error, FI_ECONNREFUSED);
    EXPECT_EQ(refused.object, &end.ep->fid);
    EXPECT_EQ(refused.data.substr(0, 4), "full");
    self.Barrier();
  });
}

CONFORMANCE_TEST(Connection, SaysHowMuchDataItCarries) {
  Solo(fabric, [](Rank& self) {
    End end(self);
    end.Listen();
    size_t value = 0;
    size_t size = sizeof value;
    ASSERT_EQ(fi_getopt(&end.listener->fid, FI_OPT_ENDPOINT,
                        FI_OPT_CM_DATA_SIZE, &value, &size),
              0);
    EXPECT_GE(value, 5);
  });
}

CONFORMANCE_TEST(Connection, ThePeerHearsOfAShutdown) {
  Pair(fabric, FI_EP_MSG)(
      {},
      [](Side& me) {
        me->Send(me.peer, "last words");
        me.Barrier();
        ASSERT_EQ(fi_shutdown(me.ep, 0), 0);
      },
      [](Side& me) {
        EXPECT_EQ(me->Recv().bytes, "last words");
        me.Barrier();
        const Event event = NextEvent(me.self, *me->eq());
        EXPECT_EQ(event.type, FI_SHUTDOWN);
        EXPECT_EQ(event.object, &me.ep->fid);
      });
}

CONFORMANCE_TEST(Eq, GivesBackWhatWasWrittenInOrder) {
  Solo(fabric, [](Rank& self) {
    const Domain domain(self, {});
    const Owned<fid_eq> eq = domain.OpenEq({.flags = FI_WRITE});
    constexpr auto kSize = static_cast<ssize_t>(sizeof(fi_eq_entry));
    for (uint64_t data = 1; data <= 2; ++data) {
      const fi_eq_entry entry = {.fid = &eq->fid, .data = data};
      ASSERT_EQ(fi_eq_write(eq.get(), FI_NOTIFY, &entry, kSize, 0), kSize);
    }
    uint32_t type = 0;
    fi_eq_entry entry = {};
    const auto read = [&](uint64_t flags) {
      self.Await("an event", [&] {
        return fi_eq_read(eq.get(), &type, &entry, kSize, flags) == kSize;
      });
      EXPECT_EQ(type, FI_NOTIFY);
      return entry.data;
    };
    EXPECT_EQ(read(FI_PEEK), 1);
    EXPECT_EQ(read(0), 1);
    EXPECT_EQ(read(0), 2);
    EXPECT_EQ(fi_eq_read(eq.get(), &type, &entry, kSize, 0), -FI_EAGAIN);
  });
}

// Loopback loses nothing while a receive is posted, nor does `sim` without a
// fault.
CONFORMANCE_TEST(Datagram, ReachesAPostedReceive) {
  Pair(fabric, FI_EP_DGRAM)(
      {},
      [](Side& me) {
        me.Barrier();
        me->Send(me.peer, "short");
        me->Send(me.peer, Pattern(1024));
      },
      [](Side& me) {
        void* first = me->PostRecv();
        void* second = me->PostRecv();
        me.Barrier();
        EXPECT_EQ((std::set{me.Finish(first).bytes, me.Finish(second).bytes}),
                  (std::set<std::string>{"short", Pattern(1024)}));
      });
}

}  // namespace
}  // namespace fisim::conformance
