// Peers that leave, die or come back. On a real provider nobody dies, and the
// corrected programs take their ordinary path.

#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "tests/cases/port.h"
#include "tests/cases/reports.h"

namespace fisim::cases {
namespace {

ssize_t InjectNote(Side& me, absl::string_view text) {
  Buffer& note = me->NewBuffer(text);
  return me->Post([&] {
    return fi_tinject(me.ep, note.message(), note.message_size(), me.peer, 0);
  });
}

// Whether `done` came true in time.
bool Within(Side& me, absl::Duration limit, absl::FunctionRef<bool()> done) {
  const absl::Duration deadline = me.self.Now() + limit;
  for (absl::Duration pause = absl::Microseconds(100); !done(); pause *= 2) {
    if (me.self.Now() > deadline) return false;
    me.self.ProgressFor(pause);
  }
  return true;
}

void KillTheTarget(Side& me, absl::string_view reaction) {
  me->Send(me.peer, "first", {.flags = FI_DELIVERY_COMPLETE});
  InjectIfSimulated(me.self.fabric(),
                    absl::StrCat("dead-peer ", reaction, "; crash target"));
  me.Linger();
}

void ReceiveTwo(Side& me) {
  me->Recv();
  me->Recv();
}

}  // namespace

void CloseWithAnInjectQueued(Fabric& fabric, Form form) {
  Two(
      fabric, {.caps = FI_TAGGED, .inject_size = 8},
      [&](Side& me) {
        ASSERT_EQ(InjectNote(me, "goodbye"), 0);
        // Only the peer can tell that an inject has left.
        if (form == kCorrected) me.self.Fetch(me.peer_name, "heard");
        me->Close();
      },
      [](Side& me) {
        EXPECT_EQ(me->Recv().bytes, "goodbye");
        me.self.Publish("heard");
      });
}

void EndlessRetryToADeadPeer(Fabric& fabric, Form form) {
  Two(
      fabric, {},
      [&](Side& me) {
        KillTheTarget(me, "refuse");
        Buffer& note = me->NewBuffer("second");
        void* context = me->NewContext();
        const auto send = [&] {
          return fi_send(me.ep, note.message(), note.message_size(),
                         note.desc(), me.peer, context);
        };
        const bool accepted =
            form == kMistaken
                ? me->Post(send) == 0
                : Within(me, kPatience, [&] { return send() != -FI_EAGAIN; });
        EXPECT_EQ(accepted, !fabric.simulated());
        if (accepted) me.Finish(context);
      },
      ReceiveTwo);
}

void WaitForACancelledSend(Fabric& fabric, Form form) {
  Two(
      fabric, {},
      [&](Side& me) {
        KillTheTarget(me, "silence");
        void* send =
            me->PostSend(me.peer, "second", {.flags = FI_DELIVERY_COMPLETE});
        const bool completed =
            Within(me, kPatience, [&] { return me->PollTx().has_value(); });
        EXPECT_EQ(completed, !fabric.simulated());
        if (completed) return;
        if (form == kMistaken) {
          fi_cancel(&me.ep->fid, send);
          me->Await(send);
        }
        // Closing is the one sure way to get the buffer back.
        me->Close();
      },
      ReceiveTwo);
}

void ErrorEntryWithoutContext(Fabric& fabric, Form form) {
  InjectIfSimulated(fabric, "fail tinject nth=1 err=FI_EIO");
  Two(
      fabric, {.caps = FI_TAGGED, .inject_size = 8},
      [&](Side& me) {
        me->PostRecv();
        ASSERT_EQ(InjectNote(me, "note"), 0);
        while (!me->PollRx()) {
          const std::optional<Completion> failure = me->PollTx();
          if (!failure) continue;
          if (form == kMistaken) {
            ASSERT_NE(failure->context, nullptr)
                << "the error handler would dereference this";
          }
          ASSERT_EQ(InjectNote(me, "note"), 0);
        }
      },
      [](Side& me) {
        EXPECT_EQ(me->Recv().bytes, "note");
        me->Send(me.peer, "got it");
      });
}

void PeerRestartsAtItsAddress(Fabric& fabric, Form form) {
  const EndpointOptions options = Needs{}.Options();
  fabric.Rank("server", [&](Rank& self) {
    Endpoint& endpoint = OpenOnPort(self, options, 7000);
    const fi_addr_t client = endpoint.Peer("client");
    for (std::string request; request != "second";) {
      request = endpoint.Recv().bytes;
      endpoint.Send(client, request);
    }
  });
  fabric.Rank("client", [&](Rank& self) {
    Endpoint& endpoint = self.Open(options);
    const fi_addr_t server = endpoint.Peer("server");
    endpoint.Send(server, "first");
    EXPECT_EQ(endpoint.Recv().bytes, "first");
    InjectIfSimulated(fabric, "dead-peer silence; crash server restart=2s");
    self.ProgressFor(absl::Milliseconds(1));
    void* reply = endpoint.PostRecv();
    endpoint.PostSend(server, "second");
    if (form == kMistaken) {
      endpoint.Await(reply);
      return;
    }
    // Only a reply shows which life of the server a request has reached.
    for (self.ProgressFor(absl::Milliseconds(10)); !endpoint.PollRx();) {
      self.ProgressFor(absl::Seconds(3));
      endpoint.PostSend(server, "second");
      self.ProgressFor(absl::Seconds(3));
    }
  });
  fabric.Run();
}

void ConnectionLostWithSendsOutstanding(Fabric& fabric, Form form) {
  constexpr int kSends = 4;
  fabric.profile().disconnect_flushes = false;
  fabric.profile().eager_limit = 0;
  Pair(fabric, FI_EP_MSG)(
      {},
      [&](Side& me) {
        for (int i = 0; i < kSends; ++i) me->PostSend(me.peer, Pattern(100));
        me.Barrier();
        int outstanding = kSends;
        me.self.Await("an entry for every send", [&] {
          if (me->PollTx()) --outstanding;
          uint32_t event = 0;
          fi_eq_cm_entry entry;
          if (form == kCorrected &&
              fi_eq_read(me->eq(), &event, &entry, sizeof entry, 0) > 0 &&
              event == FI_SHUTDOWN) {
            outstanding = 0;
          }
          return outstanding == 0;
        });
      },
      [](Side& me) {
        me.Barrier();
        ASSERT_EQ(fi_shutdown(me.ep, 0), 0);
      });
}

}  // namespace fisim::cases
