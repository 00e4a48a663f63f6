// What waits for what, and what happens when a queue is full.

#include <rdma/fi_tagged.h>

#include "absl/strings/str_cat.h"
#include "sim/fabric/profile/probe/pair.h"
#include "sim/fabric/profile/probe/remote.h"

namespace fisim::probe {
namespace {

// Whether a send of this size completes with no receive posted.
bool IsEager(RemotePair& pair, size_t size) {
  const bool eager = pair.Send(size).ok();
  pair.Deliver(size);
  if (!eager) pair.Transmitted();
  return eager;
}

Observation EagerLimit(const Target& target) {
  RemotePair pair(target);
  pair.Connect();
  if (!IsEager(pair, 1)) return {"none", "eager_limit=0"};
  const size_t most = Side::kBufferSize;
  size_t eager = 1;
  while (2 * eager <= most && IsEager(pair, 2 * eager)) eager *= 2;
  if (2 * eager > most) return {"1 MiB or more", "eager_limit=unlimited"};
  // Each wait is slow, and most limits are a power of two.
  size_t waits = IsEager(pair, eager + 1) ? 2 * eager : eager + 1;
  while (waits - eager > 1) {
    const size_t size = (eager + waits) / 2;
    (IsEager(pair, size) ? eager : waits) = size;
  }
  return {absl::StrCat(eager, " bytes"), absl::StrCat("eager_limit=", eager)};
}

Observation LongSendWithinProcess(const Target& target) {
  Pair pair(target);
  const Fate fate = pair.Send(Side::kBufferSize);
  return Whether(fate.ok(), fate.Text(), fate.Text(), "buffers_within_process");
}

Observation UnexpectedRoom(const Target& target) {
  constexpr int kMost = 500;
  Pair pair(target);
  for (int count = 0; count < kMost; ++count) {
    if (!pair.Send().ok()) {
      return {absl::StrCat(count, " complete"),
              absl::StrCat("unexpected_messages=", count)};
    }
  }
  return {absl::StrCat("all ", kMost, " complete")};
}

Observation UnexpectedOrder(const Target& target) {
  constexpr size_t kCount = 8;
  Pair pair(target, {.hints = [](fi_info& hints) {
              hints.tx_attr->msg_order = hints.rx_attr->msg_order =
                  FI_ORDER_SAS;
            }});
  for (size_t size = 1; size <= kCount; ++size) pair.Send(size);
  for (size_t size = 1; size <= kCount; ++size) {
    pair.Expect(kCount);
    if (pair.Received().entry.len != size) return {"out of order"};
  }
  return {"in order"};
}

Observation InjectWithoutProgress(const Target& target) {
  Pair pair(target);
  pair.Expect();
  const ssize_t code = pair.Post(
      [&] { return fi_tinject(pair.a.ep(), pair.a.out(), 0, pair.to_b, 0); });
  if (code != 0) return {"returns " + ReturnText(code)};
  return Whether(!Waiter(target, {&pair.b}).Next(pair.b.received).ok(), "waits",
                 "arrives", "injects_wait_for_progress");
}

Observation FullTransmitQueue(const Target& target) {
  Pair pair(target);
  const size_t size = pair.a.info().tx_attr->size;
  // Twice the size is past any rounding up.
  size_t accepted = 0;
  while (accepted <= 2 * size && TaggedSend(pair.a, pair.to_b) == 0) ++accepted;
  if (accepted <= 2 * size) {
    return {"returns -FI_EAGAIN",
            "enforce_tx_size=true,quirks.full_queue_drops_posts=false"};
  }
  size_t arrived = 0;
  for (; arrived < accepted; ++arrived) {
    pair.Expect();
    if (!pair.Received().ok()) break;
  }
  if (arrived == accepted) {
    return {"grows",
            "enforce_tx_size=false,quirks.full_queue_drops_posts=false"};
  }
  return {"drops posts",
          "enforce_tx_size=true,quirks.full_queue_drops_posts=true"};
}

Observation FullReceiveQueue(const Target& target) {
  Side side(target, {});
  ssize_t code = 0;
  for (size_t i = 0; code == 0 && i <= 2 * side.info().rx_attr->size; ++i) {
    code = TaggedRecv(side);
  }
  return Whether(code != 0, "returns " + ReturnText(code), "grows",
                 "enforce_rx_size");
}

Observation FullCompletionQueue(const Target& target) {
  constexpr size_t kSize = 16;
  constexpr size_t kSends = 4 * kSize;
  Pair pair(target, {.cq_size = kSize}, {}, Pair::kConnected);
  const Waiter without_reading(target, {&pair.b});
  for (size_t i = 0; i < kSends; ++i) {
    pair.Expect();
    const Fate fate = without_reading.Try(
        [&] {
          pair.a.Nudge();
          return TaggedSend(pair.a, pair.to_b);
        },
        pair.b.received);
    if (fate.reaction == Reaction::kRefuse) {
      return {"posts return -FI_EAGAIN", "full_cq=refuse-posts"};
    }
  }
  for (size_t i = 0; i < kSends; ++i) {
    const Fate fate = pair.Next(pair.a.transmitted);
    if (fate.error != 0) return {fate.Text(), "full_cq=overrun"};
    if (!fate.ok()) return {"loses entries", "full_cq=lose"};
  }
  return {"grows", "full_cq=grow"};
}

Observation ErrorBehindSuccess(const Target& target) {
  Pair pair(target);
  Side& b = pair.b;
  void* doomed = b.NewContext();
  fi_trecv(b.ep(), b.in(), 8, b.desc(), FI_ADDR_UNSPEC, 1, 0, doomed);
  pair.Expect();
  pair.Post([&] { return TaggedSend(pair.a, pair.to_b); });
  // Waits out the target's patience, for the success to be in the CQ.
  Waiter(target, {&pair.a}).Until([&] {
    b.Nudge();
    return false;
  });
  fi_cancel(&b.ep()->fid, doomed);
  return Whether(pair.Received().error != 0, "error first", "in order",
                 "errors_first");
}

Observation EmptyErrorRead(const Target& target) {
  Side side(target, {});
  fi_cq_err_entry error{};
  return {"returns " + ReturnText(fi_cq_readerr(side.rx_cq(), &error, 0))};
}

Observation CloseBoundQueue(const Target& target) {
  Side side(target, {});
  const int code = fi_close(&side.rx_cq()->fid);
  return {"returns " + ReturnText(code)};
}

Observation CloseWithReceive(const Target& target) {
  Side side(target, {});
  TaggedRecv(side);
  side.CloseEndpoint();
  const Fate fate = Waiter(target, {&side}).Next(side.received);
  return Whether(fate.error == FI_ECANCELED, fate.Text(), fate.Text(),
                 "close_flushes");
}

Observation CounterWithoutWaitObject(const Target& target) {
  Side side(target, {});
  fi_cntr_attr attr = {.wait_obj = FI_WAIT_NONE};
  fid_cntr* counter = nullptr;
  if (fi_cntr_open(side.domain(), &attr, &counter, nullptr) != 0)
    return {std::string(kNotOffered)};
  const int code = fi_cntr_wait(counter, 0, 0);
  fi_close(&counter->fid);
  const std::string seen = "returns " + ReturnText(code);
  return Whether(code != -FI_ENOSYS, seen, seen, "counters_always_wait");
}

Observation WaitDescriptor(const Target& target) {
  Side side(target, {});
  fi_cq_attr attr = {.wait_obj = FI_WAIT_FD};
  fid_cq* cq = nullptr;
  const int code = fi_cq_open(side.domain(), &attr, &cq, nullptr);
  if (code == 0) fi_close(&cq->fid);
  const std::string seen = "returns " + ReturnText(code);
  return Whether(code == 0, seen, seen, "offers_wait_descriptors");
}

constexpr Probe kProbes[] = {
    {"longest_send_without_receive", EagerLimit},
    {"long_send_within_process", LongSendWithinProcess},
    {"sends_without_receives", UnexpectedRoom},
    {"unexpected_messages_match", UnexpectedOrder},
    {"inject_without_progress", InjectWithoutProgress},
    {"full_tx_queue", FullTransmitQueue},
    {"full_rx_queue", FullReceiveQueue},
    {"full_cq", FullCompletionQueue},
    {"error_behind_success", ErrorBehindSuccess},
    {"readerr_of_empty_cq", EmptyErrorRead},
    {"close_of_bound_cq", CloseBoundQueue},
    {"close_with_posted_receive", CloseWithReceive},
    {"counter_wait_without_object", CounterWithoutWaitObject},
    {"cq_with_wait_descriptor", WaitDescriptor},
};

}  // namespace

std::span<const Probe> QueueProbes() { return kProbes; }

}  // namespace fisim::probe
