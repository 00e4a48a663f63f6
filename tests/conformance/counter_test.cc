// Counters, as fi_cntr(3) describes them, and the operations of fi_trigger(3)
// that they start.

#include <rdma/fi_trigger.h>

#include <string>

#include "tests/conformance/harness.h"

namespace fisim::conformance {
namespace {

CONFORMANCE_TEST(Counter, AddsAndSetsBothValues) {
  Solo(fabric, [](Rank& self) {
    const Domain domain(self, {});
    const Owned<fid_cntr> counter = domain.OpenCounter();
    const auto becomes = [&](uint64_t value, uint64_t errors) {
      self.Await("the new values", [&] {
        return fi_cntr_read(counter.get()) == value &&
               fi_cntr_readerr(counter.get()) == errors;
      });
    };
    becomes(0, 0);
    EXPECT_EQ(fi_cntr_add(counter.get(), 3), 0);
    EXPECT_EQ(fi_cntr_adderr(counter.get(), 2), 0);
    becomes(3, 2);
    EXPECT_EQ(fi_cntr_set(counter.get(), 10), 0);
    EXPECT_EQ(fi_cntr_seterr(counter.get(), 0), 0);
    becomes(10, 0);
  });
}

TRANSFER_TEST(Counter, CountsSendsInjectsAndReceives) {
  pair(
      {.inject_size = 8, .counted = {FI_SEND, FI_RECV}},
      [](Side& me) {
        me->Send(me.peer, "sent");
        Buffer& buffer = me->NewBuffer("injected");
        me.Start([&](void*) {
          return fi_inject(me.ep, buffer.message(), buffer.message_size(),
                           me.peer);
        });
        me.AwaitCount(FI_SEND, 2);
        me.AwaitCount(FI_RECV, 0);
      },
      [](Side& me) {
        me->Recv();
        me->Recv();
        me.AwaitCount(FI_RECV, 2);
        me.AwaitCount(FI_SEND, 0);
      });
}

void WriteTwiceAndRead(Side& me) {
  const RemoteBuffer window = me.Remote("window");
  me->Write(window, "ab");
  me->Write(window.At(2), "cd");
  EXPECT_EQ(me->Read(window, 4), "abcd");
}

TRANSFER_TEST(Counter, CountsReadsAndWritesApart) {
  pair(
      {.caps = FI_RMA, .counted = {FI_READ, FI_WRITE}},
      [](Side& me) {
        WriteTwiceAndRead(me);
        me.AwaitCount(FI_WRITE, 2);
        me.AwaitCount(FI_READ, 1);
      },
      [](Side& me) { me->Expose("window", 4); });
}

TRANSFER_TEST(Counter, CountsRemoteAccessesUnderRmaEvent) {
  pair({.caps = FI_RMA | FI_RMA_EVENT,
        .counted = {FI_REMOTE_READ, FI_REMOTE_WRITE}},
       WriteTwiceAndRead, [](Side& me) {
         Buffer& window = me->Expose("window", 4);
         me.AwaitCount(FI_REMOTE_WRITE, 2);
         EXPECT_EQ(window.view(), "abcd");
         me.AwaitCount(FI_REMOTE_READ, 1);
       });
}

CONFORMANCE_TEST(Counter, CountsTheWritesToItsOwnRegion) {
  constexpr uint64_t kKey = 4244;
  pair(
      {.caps = FI_RMA | FI_RMA_EVENT,
       .plain_memory = true,
       .hints =
           [](fi_info& hints) {
             hints.domain_attr->mr_mode = FI_MR_RMA_EVENT;
           }},
      [&](Side& me) {
        me->Write(me.Remote("other"), "x");
        me->Write({.peer = me.peer, .key = kKey}, "x");
        me.Barrier();
      },
      [&](Side& me) {
        char memory = 0;
        fi_cntr_attr attr = {};
        const auto counter =
            Own<fid_cntr>(me.self, "fi_cntr_open", [&](fid_cntr** out) {
              return fi_cntr_open(me->domain(), &attr, out, nullptr);
            });
        const auto region =
            Own<fid_mr>(me.self, "fi_mr_reg", [&](fid_mr** out) {
              return fi_mr_reg(me->domain(), &memory, 1, FI_REMOTE_WRITE, 0,
                               kKey, FI_RMA_EVENT, out, nullptr);
            });
        RequireOffered(me.self,
                       fi_mr_bind(region.get(), &counter->fid, FI_REMOTE_WRITE),
                       "fi_mr_bind");
        if ((me.info.domain_attr->mr_mode & FI_MR_RMA_EVENT) != 0) {
          ASSERT_EQ(fi_mr_enable(region.get()), 0);
        }
        me->Expose("other", 1);
        me.Barrier();
        me.self.Await("the count",
                      [&] { return fi_cntr_read(counter.get()) > 0; });
        EXPECT_EQ(fi_cntr_read(counter.get()), 1);
        EXPECT_EQ(memory, 'x');
      });
}

CONFORMANCE_TEST(Counter, AFailureCountsAsAnError) {
  fabric.Suppress("message-truncated");
  pair(
      {.counted = {FI_RECV}},
      [](Side& me) {
        me.Barrier();
        me->Await(me->PostSend(me.peer, "too long"));
      },
      [](Side& me) {
        void* receive = me->PostRecv({.size = 2});
        me.Barrier();
        fid_cntr* counter = me.counters[FI_RECV];
        EXPECT_NE(me->Await(receive).error, 0);
        me.self.Await("the error",
                      [&] { return fi_cntr_readerr(counter) > 0; });
        EXPECT_EQ(fi_cntr_readerr(counter), 1);
        EXPECT_EQ(fi_cntr_read(counter), 0);
      });
}

CONFORMANCE_TEST(Counter, AFailureCountsEvenIfItGivesNoEntry) {
  OwnProfile(fabric).silent_operations_report_errors = false;
  fabric.Inject("fail inject");
  pair(
      {.inject_size = 1, .counted = {FI_SEND}},
      [](Side& me) {
        EXPECT_EQ(me->Post([&] { return fi_inject(me.ep, "x", 1, me.peer); }),
                  0);
        me.ExpectQuiet();
        EXPECT_EQ(fi_cntr_readerr(me.counters[FI_SEND]), 1);
        EXPECT_EQ(fi_cntr_read(me.counters[FI_SEND]), 0);
      },
      [](Side&) {});
}

// A send whose buffer and descriptions outlive it.
struct Note {
  Note(Side& me, absl::string_view text, void* context)
      : buffer(me->NewBuffer(text)),
        iov{buffer.message(), buffer.message_size()},
        desc(buffer.desc()),
        msg{&iov, &desc, 1, me.peer, context} {}

  Buffer& buffer;
  iovec iov;
  void* desc;
  fi_msg msg;
};

const Needs kTriggers = {.caps = FI_MSG | FI_TRIGGER,
                         .counted = {FI_SEND, FI_RECV}};

// Expects nothing before the first barrier, and `text` after it.
Pair::Body ExpectsLater(const char* text) {
  return [text](Side& me) {
    void* receive = me->PostRecv();
    me.Barrier();
    me.ExpectQuiet();
    me.Barrier();
    EXPECT_EQ(me.Finish(receive).bytes, text);
  };
}

CONFORMANCE_TEST(Trigger, ASendWaitsForItsThresholdAndReadsItsBufferThen) {
  pair(
      kTriggers,
      [](Side& me) {
        fid_cntr* counter = me.counters[FI_RECV];
        fi_triggered_context2 context = {.event_type = FI_TRIGGER_THRESHOLD};
        context.trigger.threshold = {counter, 2};
        const Note note(me, "early", &context);
        ASSERT_EQ(me->Post([&] {
          return fi_sendmsg(me.ep, &note.msg, FI_TRIGGER | FI_COMPLETION);
        }),
                  0);
        ASSERT_EQ(fi_cntr_add(counter, 1), 0);
        me.Barrier();
        me.Barrier();
        std::string("later").copy(note.buffer.data(), 5);
        ASSERT_EQ(fi_cntr_add(counter, 1), 0);
        me.Finish(&context);
      },
      ExpectsLater("later"));
}

CONFORMANCE_TEST(Trigger, AReceiveStartsTheReply) {
  pair(
      kTriggers,
      [](Side& me) {
        me->Send(me.peer, "ping");
        EXPECT_EQ(me->Recv().bytes, "pong");
      },
      [](Side& me) {
        fi_triggered_context2 context = {.event_type = FI_TRIGGER_THRESHOLD};
        context.trigger.threshold = {me.counters[FI_RECV], 1};
        const Note note(me, "pong", &context);
        ASSERT_EQ(me->Post([&] {
          return fi_sendmsg(me.ep, &note.msg, FI_TRIGGER | FI_COMPLETION);
        }),
                  0);
        me->Recv();
        me.Finish(&context);
      });
}

int Control(Side& me, int command, void* argument) {
  return fi_control(&me->domain()->fid, command, argument);
}

CONFORMANCE_TEST(DeferredWork, ASendCountsOnItsCompletionCounter) {
  pair(
      kTriggers,
      [](Side& me) {
        fi_deferred_work work = {.threshold = 1,
                                 .triggering_cntr = me.counters[FI_RECV],
                                 .completion_cntr = me.counters[FI_SEND],
                                 .op_type = FI_OP_SEND};
        const Note note(me, "deferred", &work.context);
        fi_op_msg send = {me.ep, note.msg, 0};
        work.op.msg = &send;
        RequireOffered(me.self, Control(me, FI_QUEUE_WORK, &work),
                       "FI_QUEUE_WORK");
        me.Barrier();
        me.Barrier();
        ASSERT_EQ(fi_cntr_add(work.triggering_cntr, 1), 0);
        me.AwaitCount(FI_SEND, 1);
        me.ExpectQuiet();
      },
      ExpectsLater("deferred"));
}

// Queues the additions of 1 and of 10 at a threshold of 2, lets `between` act,
// and reaches the threshold.
void AddLater(const Pair& pair, uint64_t expected,
              const std::function<void(Side&, fi_deferred_work&)>& between) {
  pair(
      kTriggers,
      [&](Side& me) {
        fi_op_cntr adds[] = {{me.counters[FI_SEND], 1},
                             {me.counters[FI_SEND], 10}};
        fi_deferred_work works[2] = {};
        for (int i = 0; i < 2; ++i) {
          works[i] = {.threshold = 2,
                      .triggering_cntr = me.counters[FI_RECV],
                      .op_type = FI_OP_CNTR_ADD};
          works[i].op.cntr = &adds[i];
          RequireOffered(me.self, Control(me, FI_QUEUE_WORK, &works[i]),
                         "FI_QUEUE_WORK");
        }
        between(me, works[0]);
        ASSERT_EQ(fi_cntr_add(me.counters[FI_RECV], 2), 0);
        me.Linger();
        me.AwaitCount(FI_SEND, expected);
      },
      [](Side&) {});
}

CONFORMANCE_TEST(DeferredWork, ChangesACounter) {
  AddLater(pair, 11,
           [](Side& me, fi_deferred_work&) { me.AwaitCount(FI_SEND, 0); });
}

CONFORMANCE_TEST(DeferredWork, CancelRemovesOneRequest) {
  AddLater(pair, 10, [](Side& me, fi_deferred_work& first) {
    RequireOffered(me.self, Control(me, FI_CANCEL_WORK, &first),
                   "FI_CANCEL_WORK");
  });
}

CONFORMANCE_TEST(DeferredWork, FlushRemovesEveryRequest) {
  AddLater(pair, 0, [](Side& me, fi_deferred_work&) {
    RequireOffered(me.self, Control(me, FI_FLUSH_WORK, nullptr),
                   "FI_FLUSH_WORK");
  });
}

}  // namespace
}  // namespace fisim::conformance
