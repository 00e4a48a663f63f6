// How messages match, and what happens when they do not fit.

#include <rdma/fi_tagged.h>

#include <cstring>

#include "absl/strings/str_cat.h"
#include "sim/fabric/profile/names.h"
#include "sim/fabric/profile/probe/pair.h"
#include "sim/fabric/profile/probe/remote.h"

namespace fisim::probe {
namespace {

// Posts a call of the fi_t*msg kind for 8 bytes with tag 0.
template <typename Function>
ssize_t PostTagged(Function function, Side& side, char* buffer, fi_addr_t peer,
                   void* context, uint64_t flags) {
  const iovec iov = {buffer, 8};
  void* desc = side.desc();
  const fi_msg_tagged message = {.msg_iov = &iov,
                                 .desc = &desc,
                                 .iov_count = 1,
                                 .addr = peer,
                                 .context = context};
  return function(side.ep(), &message, flags);
}

Fate SendWith(Pair& pair, uint64_t flags) {
  return pair.Try(
      [&] {
        return PostTagged(fi_tsendmsg, pair.a, pair.a.out(), pair.to_b,
                          pair.a.NewContext(), flags);
      },
      pair.a.transmitted);
}

Fate ReceiveWith(Pair& pair, uint64_t flags, void* context) {
  return pair.Try(
      [&] {
        return PostTagged(fi_trecvmsg, pair.b, pair.b.in(), FI_ADDR_UNSPEC,
                          context, flags);
      },
      pair.b.received);
}

// Leaves one message waiting at `b`. One that follows it proves its arrival.
void SendUnexpected(Pair& pair) {
  pair.Send();
  pair.StillWorks();
}

Observation EmptyMessage(const Target& target) {
  Pair pair(target);
  pair.Expect();
  pair.Send(0);
  const Fate fate = pair.Received();
  return {absl::StrCat(fate.Text(), ", len ", fate.entry.len)};
}

Observation ToItself(const Target& target) {
  Pair pair(target);
  const fi_addr_t self = pair.b.Insert(pair.b.Address());
  pair.Expect();
  return {pair.Try([&] { return TaggedSend(pair.b, self); }, pair.b.received)
              .Text()};
}

Observation TopTagBit(const Target& target) {
  Pair pair(target);
  pair.Expect();
  pair.Send(8, uint64_t{1} << 63);
  return Whether(pair.Received().ok(), "ignored", "compared");
}

Observation TaggedIntoUntagged(const Target& target) {
  Pair pair(target);
  Side& b = pair.b;
  fi_recv(b.ep(), b.in(), 8, b.desc(), FI_ADDR_UNSPEC, b.NewContext());
  pair.Send();
  return Whether(pair.Received().ok(), "matches", "does not match");
}

Observation MessageData(const Target& target) {
  Pair pair(target);
  Side& a = pair.a;
  pair.Expect();
  const Fate fate = pair.Try(
      [&] {
        return fi_tsenddata(a.ep(), a.out(), 8, a.desc(), 0x8877665544332211,
                            pair.to_b, 0, a.NewContext());
      },
      pair.b.received);
  if (!fate.ok()) return {fate.Text()};
  return {
      absl::StrCat("0x", absl::Hex(fate.entry.data),
                   fate.entry.flags & FI_REMOTE_CQ_DATA ? "" : ", unflagged")};
}

Observation ContextWritten(const Target& target) {
  Pair pair(target);
  pair.Expect();
  const Fate sent = pair.Send();
  const Fate received = pair.Received();
  if (!sent.ok() || !received.ok()) return {"no message gets through"};
  const fi_context2 zero{};
  return Whether(
      std::memcmp(sent.entry.op_context, &zero, sizeof(zero)) != 0 ||
          std::memcmp(received.entry.op_context, &zero, sizeof(zero)) != 0,
      "written", "untouched");
}

Observation DeliveryWithoutReceive(const Target& target) {
  Pair pair(target);
  return {SendWith(pair, FI_DELIVERY_COMPLETE).Text()};
}

Observation SelectiveCompletion(const Target& target) {
  Pair pair(target, {.selective_completion = true}, Pair::kUntried);
  pair.Expect();
  return {SendWith(pair, 0).Text()};
}

Observation PeekMiss(const Target& target) {
  Pair pair(target);
  return {ReceiveWith(pair, FI_PEEK, pair.b.NewContext()).Text()};
}

Observation PeekHit(const Target& target) {
  Pair pair(target);
  SendUnexpected(pair);
  const Fate fate = ReceiveWith(pair, FI_PEEK, pair.b.NewContext());
  return {absl::StrCat(fate.Text(), ", len ", fate.entry.len)};
}

Observation Claim(const Target& target) {
  Pair pair(target);
  SendUnexpected(pair);
  void* context = pair.b.NewContext();
  const Fate peeked = ReceiveWith(pair, FI_PEEK | FI_CLAIM, context);
  return {(peeked.ok() ? ReceiveWith(pair, FI_CLAIM, context) : peeked).Text()};
}

Observation MultiReceive(const Target& target) {
  Pair pair(target, {.caps = FI_MSG | FI_TAGGED | FI_MULTI_RECV});
  Side& a = pair.a;
  const iovec iov = {pair.b.in(), Side::kBufferSize};
  void* desc = pair.b.desc();
  const fi_msg message = {&iov, &desc, 1, FI_ADDR_UNSPEC, pair.b.NewContext()};
  fi_recvmsg(pair.b.ep(), &message, FI_MULTI_RECV);
  Fate fate;
  for (int i = 0; i < 2; ++i) {
    fate = pair.Try(
        [&] {
          return fi_send(a.ep(), a.out(), 5, a.desc(), pair.to_b,
                         a.NewContext());
        },
        pair.b.received);
    if (!fate.ok()) return {fate.Text()};
  }
  if (fate.entry.buf == nullptr) return {"no buf"};
  return {absl::StrCat("second at byte ",
                       static_cast<char*>(fate.entry.buf) - pair.b.in())};
}

Observation MultiReceiveRelease(const Target& target) {
  constexpr size_t kSize = 64;
  Pair pair(target, {.caps = FI_MSG | FI_TAGGED | FI_MULTI_RECV});
  Side& a = pair.a;
  fi_setopt(&pair.b.ep()->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &kSize,
            sizeof(kSize));
  const iovec iov = {pair.b.in(), kSize + kSize / 2};
  void* desc = pair.b.desc();
  const fi_msg message = {&iov, &desc, 1, FI_ADDR_UNSPEC, pair.b.NewContext()};
  fi_recvmsg(pair.b.ep(), &message, FI_MULTI_RECV);
  Fate fate = pair.Try(
      [&] {
        return fi_send(a.ep(), a.out(), kSize, a.desc(), pair.to_b,
                       a.NewContext());
      },
      pair.b.received);
  if (fate.ok() && (fate.entry.flags & FI_MULTI_RECV) == 0)
    fate = pair.Received();
  if (!fate.ok()) return {fate.Text()};
  return Whether((fate.entry.flags & FI_RECV) == 0, "own entry", "last message",
                 "multi_recv_own_entry");
}

// Sends 8 bytes into a buffer of 4, and gives their fate at the sender.
Fate Truncate(Pair& pair) {
  pair.Expect(4);
  return pair.Send(8);
}

Observation TruncatedReceive(const Target& target) {
  Pair pair(target);
  Truncate(pair);
  const Fate fate = pair.Received();
  if (fate.ok()) return {fate.Text(), "truncation=success"};
  if (fate.error == 0) return {fate.Text()};
  return {absl::StrCat(fate.Text(), ", olen ", fate.entry.excess),
          absl::StrCat(
              "truncation=error", fate.entry.excess ? "" : "-without-excess",
              ",truncation_errno=", NameOf(profile::kErrnoNames, fate.error))};
}

Observation TruncatedSend(const Target& target) {
  Pair pair(target);
  return {Truncate(pair).Text()};
}

Observation AfterTruncation(const Target& target) {
  Pair pair(target);
  Truncate(pair);
  pair.Received();
  return Whether(!pair.StillWorks(), "fails", "works",
                 "truncation_disconnects");
}

Observation CancelReceive(const Target& target) {
  Pair pair(target);
  Side& b = pair.b;
  void* context = b.NewContext();
  fi_trecv(b.ep(), b.in(), 8, b.desc(), FI_ADDR_UNSPEC, 0, 0, context);
  return {pair.Try([&] { return fi_cancel(&b.ep()->fid, context); }, b.received)
              .Text()};
}

// Only a send that waits for its receive can be.
Observation CancelSend(const Target& target) {
  RemotePair pair(target);
  pair.Connect();
  const Fate fate = pair.SendAndCancel(Side::kBufferSize);
  if (fate.ok()) return {"completes first"};
  return Whether(fate.error == FI_ECANCELED, fate.Text(), fate.Text(),
                 "cancels_transmits");
}

Observation CancelNothing(const Target& target) {
  Side side(target, {});
  const ssize_t code = fi_cancel(&side.ep()->fid, side.NewContext());
  return {"returns " + ReturnText(code), code < 0
                                             ? "cancel_miss_errno=FI_ENOENT"
                                             : "cancel_miss_errno=FI_SUCCESS"};
}

Observation SendWithoutCapability(const Target& target) {
  Pair pair(target, {.caps = FI_MSG | FI_TAGGED | FI_RECV}, {}, Pair::kUntried);
  pair.Expect();
  return pair.Send().As("msg_outside_caps", "outside_caps_errno");
}

Observation NoDescriptor(const Target& target) {
  Pair pair(target, {.mr_mode = FI_MR_LOCAL});
  Side& a = pair.a;
  const size_t size = a.info().tx_attr->inject_size + 1;
  pair.Expect(size);
  return pair
      .Try(
          [&] {
            return fi_tsend(a.ep(), a.out(), size, nullptr, pair.to_b, 0,
                            a.NewContext());
          },
          a.transmitted)
      .As("missing_descriptor", "missing_descriptor_errno");
}

constexpr Probe kProbes[] = {
    {"empty_message", EmptyMessage},
    {"send_to_self", ToItself},
    {"tag_bit_63", TopTagBit},
    {"tagged_into_untagged", TaggedIntoUntagged},
    {"send_cq_data", MessageData},
    {"context_after_use", ContextWritten},
    {"delivery_complete_unmatched", DeliveryWithoutReceive},
    {"selective_completion", SelectiveCompletion},
    {"peek_miss", PeekMiss},
    {"peek_hit", PeekHit},
    {"claim", Claim},
    {"multi_recv_of_5_bytes", MultiReceive},
    {"multi_recv_release", MultiReceiveRelease},
    {"truncated_receive", TruncatedReceive},
    {"truncated_send", TruncatedSend},
    {"send_after_truncation", AfterTruncation},
    {"cancel_receive", CancelReceive},
    {"cancel_unmatched_send", CancelSend},
    {"cancel_nothing", CancelNothing},
    {"send_without_fi_send", SendWithoutCapability},
    {"send_without_descriptor", NoDescriptor},
};

}  // namespace

std::span<const Probe> MessageProbes() { return kProbes; }

}  // namespace fisim::probe
