// Orders and outcomes that usually hold, and that nothing promises.

#include <poll.h>

#include <chrono>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "tests/cases/reports.h"

namespace fisim::cases {
namespace {

void ExpectStillHere(Side& me) {
  me.self.Publish("name", me->Address());
  EXPECT_EQ(me->Recv().bytes, "still here");
}

}  // namespace

void SendOrderNotRequested(Fabric& fabric, Form form) {
  constexpr size_t kSizes[] = {512, 8, 512, 8};
  Two(
      fabric, {.order = form == kMistaken ? 0 : FI_ORDER_SAS},
      [&](Side& me) {
        me.Barrier();
        for (const size_t size : kSizes) me->PostSend(me.peer, Pattern(size));
        for (size_t i = 0; i < std::size(kSizes); ++i) me->AwaitTx();
      },
      [&](Side& me) {
        for (const size_t size : kSizes) me->PostRecv({.size = size});
        me.Barrier();
        for (size_t i = 0; i < std::size(kSizes); ++i) {
          ASSERT_EQ(me->AwaitRx().error, 0);
        }
      });
}

void CompletionOrderAssumed(Fabric& fabric, Form form) {
  const std::string expected = "abcd";
  Two(
      fabric, {.order = FI_ORDER_SAS},
      [&](Side& me) {
        me.Barrier();
        for (const char letter : expected) me->PostSend(me.peer, {&letter, 1});
        for (size_t i = 0; i < expected.size(); ++i) me->AwaitTx();
      },
      [&](Side& me) {
        std::vector<void*> receives(expected.size());
        for (void*& receive : receives) receive = me->PostRecv();
        me.Barrier();
        std::string handled;
        for (void* receive : receives) {
          // Messages are matched in order, and complete in any.
          handled +=
              (form == kMistaken ? me->AwaitRx() : me->Await(receive)).bytes;
        }
        EXPECT_EQ(handled, expected) << "a message was handled out of turn";
      });
}

void CancelTakenForTheEnd(Fabric& fabric, Form form) {
  Two(
      fabric, {},
      [](Side& me) {
        me.self.Fetch(me.peer_name, "timed out");
        me->Send(me.peer, "late reply");
      },
      [&](Side& me) {
        void* request = me->PostRecv();
        me.self.Publish("timed out");
        fi_cancel(&me.ep->fid, request);
        // The rank computes for a while.
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
        // The mistake ends the request here, and will skip only an entry that
        // says FI_ECANCELED.
        int callbacks = form == kMistaken ? 1 : 0;
        const bool cancelled = me->Await(request).error == FI_ECANCELED;
        if (form == kCorrected || !cancelled) ++callbacks;
        EXPECT_EQ(callbacks, 1);
        if (cancelled) me->Recv();
      });
}

void WaitWithoutTrywait(Fabric& fabric, Form form) {
  Two(
      fabric, {.wait_obj = FI_WAIT_FD},
      [](Side& me) {
        for (int i = 0; i < 2; ++i) {
          me.Linger();
          me->Send(me.peer, "x");
        }
      },
      [&](Side& me) {
        fid* cq = &me->rx_cq()->fid;
        pollfd readable = {.events = POLLIN};
        RequireOffered(me.self, fi_control(cq, FI_GETWAIT, &readable.fd),
                       "FI_GETWAIT");
        int wakeups = 0;
        for (int i = 0; i < 2; ++i) {
          me->PostRecv();
          while (!me->PollRx()) {
            if (form == kCorrected && fi_trywait(me->fabric(), &cq, 1) != 0) {
              continue;
            }
            ASSERT_EQ(poll(&readable, 1, 20'000), 1)
                << "slept through a message";
            ++wakeups;
          }
        }
        // A real provider wakes for packets of its own too.
        if (fabric.simulated()) {
          EXPECT_LT(wakeups, 100) << "the thread spins";
        }
      });
}

// Two sessions with one peer, of which the first ends.
void DuplicateAddressRemoved(Fabric& fabric, Form form) {
  Two(
      fabric, {.av_type = FI_AV_MAP},
      [&](Side& me) {
        const std::string name = me.self.Fetch(me.peer_name, "name");
        // The fix inserts a peer once, and counts the users of its entry.
        const fi_addr_t second = form == kMistaken ? me->Insert(name) : me.peer;
        std::map<fi_addr_t, int> users = {{me.peer, 1}};
        users[second] = form == kMistaken ? 1 : 2;
        if (--users[me.peer] == 0) {
          ASSERT_EQ(fi_av_remove(me->av(), &me.peer, 1, 0), 0);
        }
        ASSERT_EQ(users[second], 1)
            << "the second session ended with the first";
        me->Send(second, "still here");
      },
      ExpectStillHere);
}

void AddressUsedAfterRemoval(Fabric& fabric, Form form) {
  Two(
      fabric, {},
      [&](Side& me) {
        const std::string name = me.self.Fetch(me.peer_name, "name");
        fi_addr_t removed = me.peer;
        ASSERT_EQ(fi_av_remove(me->av(), &removed, 1, 0), 0);
        me->Send(form == kMistaken ? me.peer : me->Insert(name), "still here");
      },
      ExpectStillHere);
}

}  // namespace fisim::cases
