// Limits that were generous on the provider that the program was written on.

#include <algorithm>
#include <string>

#include "tests/cases/reports.h"

namespace fisim::cases {

void InjectFlagAboveLimit(Fabric& fabric, Form form) {
  Two(
      fabric, {.caps = FI_RMA},
      [&](Side& me) {
        const size_t limit = me.info.tx_attr->inject_size;
        for (const size_t size : {std::max<size_t>(limit, 1), limit + 1}) {
          const bool injects = form == kMistaken || size <= limit;
          me->Write(
              me.Remote("window"), Pattern(size),
              {.flags = FI_DELIVERY_COMPLETE | (injects ? FI_INJECT : 0)});
        }
        me.Barrier();
      },
      [](Side& me) {
        Buffer& window = me->Expose("window", me.info.tx_attr->inject_size + 1);
        me.Barrier();
        EXPECT_TRUE(SameBytes(window.view(), Pattern(window.size())));
      });
}

void MessageAboveLimit(Fabric& fabric, Form form) {
  // Kilobytes stand for the gigabytes of the report.
  constexpr size_t kSize = 10000;
  fabric.profile().max_msg_size = 4096;
  const auto piece = [&](const Side& me) {
    return form == kMistaken ? kSize
                             : std::min(kSize, me.info.ep_attr->max_msg_size);
  };
  Two(
      fabric, {.caps = FI_TAGGED},
      [&](Side& me) {
        for (size_t offset = 0; offset < kSize; offset += piece(me)) {
          me->Send(me.peer, Pattern(kSize).substr(offset, piece(me)),
                   {.tag = offset});
        }
      },
      [&](Side& me) {
        std::string whole;
        while (whole.size() < kSize) {
          whole += me->Recv({.tag = whole.size(), .size = piece(me)}).bytes;
        }
        EXPECT_TRUE(SameBytes(whole, Pattern(kSize)));
      });
}

void EightBytesOfCqData(Fabric& fabric, Form form) {
  constexpr uint64_t kRank = 7;
  constexpr uint64_t kProtocol = 9;
  const int shift = form == kMistaken ? 32 : 16;
  Two(
      fabric, {.cq_data_size = form == kMistaken ? 0U : 4U},
      [&](Side& me) {
        me->Send(me.peer, "x", {.data = kRank << shift | kProtocol});
      },
      [&](Side& me) { EXPECT_EQ(me->Recv().data >> shift, kRank); });
}

void RetryWithoutProgress(Fabric& fabric, Form form) {
  constexpr int kSends = 12;
  Two(
      fabric, {.caps = FI_TAGGED, .depth = 4},
      [&](Side& me) {
        Buffer& note = me->NewBuffer("x");
        int completed = 0;
        for (int i = 0; i < kSends; ++i) {
          void* context = me->NewContext();
          while (fi_tsend(me.ep, note.message(), note.message_size(),
                          note.desc(), me.peer, 0, context) == -FI_EAGAIN) {
            if (form == kCorrected && me->PollTx()) ++completed;
          }
        }
        for (; completed < kSends; ++completed) me->AwaitTx();
      },
      [](Side& me) {
        for (int i = 0; i < kSends; ++i) EXPECT_EQ(me->Recv().bytes, "x");
      });
}

void TruncationEndsTheConnection(Fabric& fabric, Form form) {
  fabric.profile().truncation_disconnects = true;
  fabric.profile().eager_limit = 8;
  Two(
      fabric, {.caps = FI_TAGGED},
      [](Side& me) {
        me->PostSend(me.peer, "12345678", {.tag = 1});
        me->PostSend(me.peer, "the next message", {.tag = 2});
        me.Barrier();
      },
      [&](Side& me) {
        me.Barrier();
        me.Linger();
        // The mistake wants only the header, and counts on FI_ETRUNC being
        // harmless.
        void* first =
            me->PostRecv({.tag = 1, .size = form == kMistaken ? 4U : 8U});
        EXPECT_EQ(me->Await(first).bytes.substr(0, 4), "1234");
        me.Linger();
        EXPECT_EQ(me->Recv({.tag = 2}).bytes, "the next message");
      });
}

void CqTooSmall(Fabric& fabric, Form form) {
  constexpr size_t kBurst = 12;
  EndpointOptions options = Needs{}.Options();
  options.cq_size = form == kMistaken ? 4 : 2 * Needs{}.depth;
  fabric.Rank("sender", [&](Rank& self) {
    Endpoint& endpoint = self.Open(Needs{}.Options());
    const fi_addr_t receiver = endpoint.Peer("receiver");
    self.Barrier();
    for (size_t i = 0; i < kBurst; ++i) endpoint.Send(receiver, "x");
    self.Barrier();
  });
  fabric.Rank("receiver", [&](Rank& self) {
    Endpoint& endpoint = self.Open(options);
    for (size_t i = 0; i < kBurst; ++i) endpoint.PostRecv();
    self.Barrier();
    self.Barrier();
    for (size_t i = 0; i < kBurst; ++i)
      EXPECT_EQ(endpoint.AwaitRx().bytes, "x");
  });
  fabric.Run();
}

}  // namespace fisim::cases
