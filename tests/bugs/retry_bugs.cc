// Bugs on the paths that a calm provider never takes: refusals, short reads,
// sends that wait, and cancels that lose.

#include <poll.h>

#include <array>
#include <deque>
#include <string>

#include "tests/bugs/bugs.h"
#include "tests/cases/reports.h"

namespace fisim::cases {
namespace {

constexpr int kNotes = 6;

// One attempt to send a number.
ssize_t TrySend(Side& me, int number) {
  Buffer& note = me->NewBuffer(std::to_string(number));
  return fi_send(me.ep, note.message(), note.message_size(), note.desc(),
                 me.peer, me->NewContext());
}

// `sender` must send the numbers from 0 to kNotes - 1, in order.
void SendNumbers(Fabric& fabric, const Pair::Body& sender) {
  Two(
      fabric, {.order = FI_ORDER_SAS},
      [&](Side& me) {
        // The first contact is often refused, so every program survives that.
        me->Send(me.peer, "hello");
        sender(me);
      },
      [](Side& me) {
        me->Recv();
        for (int i = 0; i < kNotes; ++i) {
          ASSERT_EQ(me->Recv().bytes, std::to_string(i));
        }
      });
}

void RefusedSendForgotten(Fabric& fabric, Form form) {
  SendNumbers(fabric, [&](Side& me) {
    for (int i = 0; i < kNotes; ++i) {
      while (TrySend(me, i) == -FI_EAGAIN && form == kCorrected) {
        me.self.Progress();
      }
    }
  });
}

void RetryTakesANewNumber(Fabric& fabric, Form form) {
  SendNumbers(fabric, [&](Side& me) {
    int next = 0;
    for (int i = 0; i < kNotes; ++i) {
      me->Post([&] { return TrySend(me, form == kMistaken ? next++ : i); });
    }
  });
}

void NewSendPassesTheBacklog(Fabric& fabric, Form form) {
  SendNumbers(fabric, [&](Side& me) {
    std::deque<int> backlog;
    for (int i = 0; i < kNotes; ++i) {
      const bool must_queue = form == kCorrected && !backlog.empty();
      if (must_queue || TrySend(me, i) == -FI_EAGAIN) backlog.push_back(i);
    }
    for (const int number : backlog) {
      me->Post([&] { return TrySend(me, number); });
    }
  });
}

void RefusedReceiveForgotten(Fabric& fabric, Form form) {
  Two(
      fabric, {},
      [](Side& me) {
        for (int i = 0; i < kNotes; ++i) me->Send(me.peer, "x");
      },
      [&](Side& me) {
        Buffer& inbox = me->NewBuffer(1);
        void* context = me->NewContext();
        for (int i = 0; i < kNotes; ++i) {
          while (fi_recv(me.ep, inbox.message(), inbox.message_size(),
                         inbox.desc(), FI_ADDR_UNSPEC, context) == -FI_EAGAIN &&
                 form == kCorrected) {
            me.self.Progress();
          }
          me.Finish(context);
        }
      });
}

void BothSendBeforeReceiving(Fabric& fabric, Form form) {
  const auto exchange = [&](Side& me) {
    void* receive = form == kCorrected ? me->PostRecv() : nullptr;
    me->Send(me.peer, "halo");
    me.Finish(receive != nullptr ? receive : me->PostRecv());
  };
  Two(fabric, {}, exchange, exchange);
}

void BatchEndsWithMore(Fabric& fabric, Form form) {
  Two(
      fabric, {},
      [&](Side& me) {
        for (int i = 0; i < kNotes; ++i) {
          const bool last = form == kCorrected && i == kNotes - 1;
          me->PostSend(me.peer, "x", {.flags = last ? 0 : FI_MORE});
        }
        for (int i = 0; i < kNotes; ++i) me->AwaitTx();
      },
      [](Side& me) {
        for (int i = 0; i < kNotes; ++i) me->Recv();
      });
}

void ShortReadTakenForEmpty(Fabric& fabric, Form form) {
  Two(
      fabric, {.tx_flags = FI_DELIVERY_COMPLETE},
      [](Side& me) {
        me.Barrier();
        for (int i = 0; i < kNotes; ++i) {
          me->Send(me.peer, "x", {.flags = FI_DELIVERY_COMPLETE});
        }
        me.Barrier();
      },
      [&](Side& me) {
        for (int i = 0; i < kNotes; ++i) me->PostRecv();
        me.Barrier();
        me.Barrier();
        std::array<fi_cq_tagged_entry, 16> batch;
        ssize_t drained = 0;
        do {
          drained += std::max<ssize_t>(
              0, fi_cq_read(me->rx_cq(), batch.data(), batch.size()));
        } while (form == kCorrected && drained < kNotes);
        EXPECT_EQ(drained, kNotes);
      });
}

void WakeTakenForAnEntry(Fabric& fabric, Form form) {
  Two(
      fabric, {.wait_obj = FI_WAIT_FD},
      [](Side& me) {
        for (int i = 0; i < 2; ++i) {
          me.Barrier();
          me.Linger();
          me->Send(me.peer, "x");
        }
      },
      [&](Side& me) {
        fid* cq = &me->rx_cq()->fid;
        pollfd readable = {.events = POLLIN};
        RequireOffered(me.self, fi_control(cq, FI_GETWAIT, &readable.fd),
                       "FI_GETWAIT");
        for (int i = 0; i < 2; ++i) {
          me->PostRecv();
          me.Barrier();
          bool received = false;
          do {
            if (fi_trywait(me->fabric(), &cq, 1) == 0)
              poll(&readable, 1, 20'000);
            received = me->PollRx().has_value();
          } while (form == kCorrected && !received);
          ASSERT_TRUE(received);
        }
      });
}

}  // namespace
}  // namespace fisim::cases

std::vector<fisim::bugs::Bug> fisim::bugs::RetryBugs() {
  return {
      {"RefusedSendForgotten", cases::RefusedSendForgotten},
      {"RefusedReceiveForgotten", cases::RefusedReceiveForgotten},
      {"RetryTakesANewNumber", cases::RetryTakesANewNumber},
      {"NewSendPassesTheBacklog", cases::NewSendPassesTheBacklog},
      {"BothSendBeforeReceiving", cases::BothSendBeforeReceiving},
      {"BatchEndsWithMore", cases::BatchEndsWithMore},
      {"ShortReadTakenForEmpty", cases::ShortReadTakenForEmpty},
      {"WakeTakenForAnEntry", cases::WakeTakenForAnEntry},
      {"CancelTakenForTheEnd", cases::CancelTakenForTheEnd},
      {"DuplicateAddressRemoved", cases::DuplicateAddressRemoved},
  };
}
