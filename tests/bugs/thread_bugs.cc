// Races between threads. Every shared variable is atomic or locked, so none of
// these is a data race that ThreadSanitizer would report.

#include <atomic>
#include <mutex>
#include <set>
#include <thread>

#include "tests/bugs/bugs.h"

namespace fisim::cases {
namespace {

constexpr uint64_t kEach = 3;

void InTwoThreads(const std::function<void()>& body) {
  const std::jthread other(body);
  body();
}

void SendEveryTag(Side& me) {
  for (uint64_t tag = 0; tag < 2 * kEach; ++tag) {
    me->PostSend(me.peer, "x", {.tag = tag});
  }
  for (uint64_t i = 0; i < 2 * kEach; ++i) me->AwaitTx();
}

// The tag is used up only once its post has succeeded, so two threads may post
// the same one.
void TagTakenTwice(Fabric& fabric, Form form) {
  Two(fabric, {.caps = FI_TAGGED}, SendEveryTag, [&](Side& me) {
    std::atomic<uint64_t> next = 0;
    InTwoThreads([&] {
      for (uint64_t i = 0; i < kEach; ++i) {
        me->PostRecv({.tag = form == kMistaken ? next.load() : next++});
        if (form == kMistaken) ++next;
      }
    });
    for (uint64_t i = 0; i < 2 * kEach; ++i) me->AwaitRx();
  });
}

// The progress thread may see a completion before its request is in the table.
void RequestListedAfterItsPost(Fabric& fabric, Form form) {
  Two(fabric, {.caps = FI_TAGGED}, SendEveryTag, [&](Side& me) {
    me.Linger();
    std::mutex mutex;
    std::set<uint64_t> table;
    const auto list = [&](uint64_t tag) {
      const std::lock_guard lock(mutex);
      table.insert(tag);
    };
    const std::jthread progress([&] {
      for (uint64_t i = 0; i < 2 * kEach; ++i) {
        const uint64_t tag = me->AwaitRx().tag & 0xff;
        const std::lock_guard lock(mutex);
        EXPECT_EQ(table.erase(tag), 1) << "a completion of no known request";
      }
    });
    for (uint64_t tag = 0; tag < 2 * kEach; ++tag) {
      if (form == kCorrected) list(tag);
      me->PostRecv({.tag = tag});
      if (form == kMistaken) list(tag);
    }
  });
}

// A header and its body must stay together.
void TwoPartMessagesInterleave(Fabric& fabric, Form form) {
  Two(
      fabric, {.order = FI_ORDER_SAS},
      [&](Side& me) {
        me->Send(me.peer, "hello");
        std::mutex mutex;
        InTwoThreads([&] {
          for (uint64_t i = 0; i < kEach; ++i) {
            std::unique_lock lock(mutex, std::defer_lock);
            if (form == kCorrected) lock.lock();
            me->PostSend(me.peer, "header");
            me->PostSend(me.peer, "body");
          }
        });
      },
      [](Side& me) {
        me->Recv();
        for (uint64_t i = 0; i < 2 * kEach; ++i) {
          ASSERT_EQ(me->Recv().bytes, "header");
          ASSERT_EQ(me->Recv().bytes, "body");
        }
      });
}

void ThreadLevelTooLow(Fabric& fabric, Form form) {
  Two(fabric,
      {.caps = FI_TAGGED,
       .hints =
           [&](fi_info& hints) {
             hints.domain_attr->threading =
                 form == kMistaken ? FI_THREAD_DOMAIN : FI_THREAD_SAFE;
           }},
      SendEveryTag, [](Side& me) {
        std::atomic<uint64_t> next = 0;
        InTwoThreads([&] {
          for (uint64_t i = 0; i < kEach; ++i) me->PostRecv({.tag = next++});
        });
        for (uint64_t i = 0; i < 2 * kEach; ++i) me->AwaitRx();
      });
}

}  // namespace
}  // namespace fisim::cases

std::vector<fisim::bugs::Bug> fisim::bugs::ThreadBugs() {
  return {
      {"TagTakenTwice", cases::TagTakenTwice},
      {"RequestListedAfterItsPost", cases::RequestListedAfterItsPost},
      {"TwoPartMessagesInterleave", cases::TwoPartMessagesInterleave},
      {"ThreadLevelTooLow", cases::ThreadLevelTooLow},
  };
}
