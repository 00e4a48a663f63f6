// RMA and atomics, and what becomes of those that the target does not allow.

#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>

#include "absl/strings/str_cat.h"
#include "sim/fabric/profile/probe/pair.h"

namespace fisim::probe {
namespace {

constexpr uint64_t kCaps = FI_MSG | FI_TAGGED | FI_RMA;
constexpr char kByte = 42;

// `a` accesses the first 8 bytes of a window of `b`.
struct RmaPair : Pair {
  explicit RmaPair(const Target& target, uint64_t caps = kCaps,
                   uint64_t access = FI_REMOTE_READ | FI_REMOTE_WRITE)
      : Pair(target, {.caps = caps}), window(b.Expose(access)) {
    a.out()[0] = kByte;
  }

  ssize_t PostWrite(uint64_t flags = 0) {
    const iovec iov = {a.out(), 8};
    void* desc = a.desc();
    const fi_rma_iov remote = {window.address, 8, window.key};
    const fi_msg_rma message = {&iov, &desc,          1, to_b, &remote,
                                1,    a.NewContext(), 7};
    return fi_writemsg(a.ep(), &message, flags | FI_COMPLETION);
  }
  Fate Write(uint64_t flags = 0) {
    return Try([&] { return PostWrite(flags); }, a.transmitted);
  }
  Fate Read() {
    return Try(
        [&] {
          return fi_read(a.ep(), a.in(), 8, a.desc(), to_b, window.address,
                         window.key, a.NewContext());
        },
        a.transmitted);
  }
  // A write with CQ data, and its fate at the target.
  Fate WriteData() {
    return Try([&] { return PostWrite(FI_REMOTE_CQ_DATA); }, b.received);
  }
  bool Landed() const {
    return *static_cast<volatile char*>(window.memory) == kByte;
  }
  bool Lands() {
    return Until([&] { return Landed(); });
  }
  void SpoilKey() { window.key ^= 0x5500; }

  Window window;
};

Observation WriteThenRead(const Target& target) {
  RmaPair pair(target);
  pair.Write(FI_DELIVERY_COMPLETE);
  const Fate fate = pair.Read();
  if (!fate.ok()) return {fate.Text()};
  return Whether(pair.a.in()[0] == kByte, "sees the write", "stale");
}

Observation WriteIsSilentAtTarget(const Target& target) {
  RmaPair pair(target);
  pair.Write();
  return {pair.Received().Text()};
}

Observation WriteWithoutTargetProgress(const Target& target) {
  RmaPair pair(target);
  pair.Post([&] { return pair.PostWrite(); });
  if (Waiter(target, {&pair.a}).Until([&] { return pair.Landed(); })) {
    return {"lands"};
  }
  return {"waits", "data_progress=FI_PROGRESS_MANUAL"};
}

Observation WriteData(const Target& target) {
  RmaPair pair(target);
  const Fate fate = pair.WriteData();
  return {
      fate.ok() ? absl::StrCat("data ", fate.entry.data) : fate.Text(),
      absl::StrCat("quirks.write_data_unimplemented=", fate.error == FI_ENOSYS,
                   ",quirks.cq_data_needs_rma_event=",
                   fate.reaction == Reaction::kSilence)};
}

Observation WriteDataAndReceive(const Target& target) {
  RmaPair pair(target);
  Side& b = pair.b;
  void* context = b.NewContext();
  fi_recv(b.ep(), b.in(), 8, b.desc(), FI_ADDR_UNSPEC, context);
  const Fate fate = pair.WriteData();
  if (!fate.ok()) return {fate.Text()};
  return Whether(fate.entry.op_context == context, "uses it", "leaves it");
}

Observation WriteWithoutCapability(const Target& target) {
  RmaPair pair(target, kCaps | FI_REMOTE_WRITE);
  return pair.Write().As("rma_outside_caps", "outside_caps_errno");
}

Observation FetchAdd(const Target& target) {
  RmaPair pair(target, kCaps | FI_ATOMIC);
  Side& a = pair.a;
  const Fate fate = pair.Try(
      [&] {
        return fi_fetch_atomic(a.ep(), a.out(), 1, a.desc(), a.in(), a.desc(),
                               pair.to_b, pair.window.address, pair.window.key,
                               FI_UINT64, FI_SUM, a.NewContext());
      },
      a.transmitted);
  return {fate.ok() && !pair.Lands() ? "lost" : fate.Text()};
}

Observation BadKeyWrite(const Target& target) {
  RmaPair pair(target);
  pair.SpoilKey();
  const Fate fate = pair.Write();
  return {fate.Text(), fate.ok() ? "" : "early_write_limit=0"};
}

Observation BadKeyDeliveredWrite(const Target& target) {
  RmaPair pair(target);
  pair.SpoilKey();
  return {pair.Write(FI_DELIVERY_COMPLETE).Text()};
}

Observation BadKeyMemory(const Target& target) {
  RmaPair pair(target);
  pair.SpoilKey();
  pair.Post([&] { return pair.PostWrite(); });
  return Whether(pair.Lands(), "written", "untouched");
}

Observation BadKeyInject(const Target& target) {
  RmaPair pair(target);
  pair.SpoilKey();
  return {pair.Try(
                  [&] {
                    return fi_inject_write(pair.a.ep(), pair.a.out(), 8,
                                           pair.to_b, pair.window.address,
                                           pair.window.key);
                  },
                  pair.a.transmitted)
              .Text()};
}

Observation BadKeyRead(const Target& target) {
  RmaPair pair(target);
  pair.SpoilKey();
  return pair.Read().As("bad_key", "bad_key_errno");
}

Observation AfterBadKey(const Target& target) {
  RmaPair pair(target);
  pair.SpoilKey();
  pair.Read();
  // A connection may take a message down with it before it is made anew.
  return Whether(!pair.StillWorks() && !pair.StillWorks(), "fails", "works",
                 "quirks.bad_key_stalls_peer");
}

Observation ReadPastEnd(const Target& target) {
  RmaPair pair(target);
  pair.window.address += Window::kSize - 4;
  return {pair.Read().Text()};
}

Observation ReadWithoutAccess(const Target& target) {
  RmaPair pair(target, kCaps, FI_REMOTE_WRITE);
  return {pair.Read().Text()};
}

Observation KeyInUse(const Target& target) {
  Side side(target, {.caps = kCaps});
  const Window window = side.Expose();
  fid_mr* second = nullptr;
  const int code = fi_mr_reg(side.domain(), side.in(), 8, FI_REMOTE_READ, 0,
                             window.key, 0, &second, nullptr);
  if (code == 0) fi_close(&second->fid);
  return {"returns " + ReturnText(code)};
}

Observation LocalKeyInUse(const Target& target) {
  Side side(target, {.caps = kCaps});
  const Window window = side.Expose();
  fid_mr* second = nullptr;
  const int code = fi_mr_reg(side.domain(), side.in(), 8, FI_RECV, 0,
                             window.key, 0, &second, nullptr);
  if (code == 0) fi_close(&second->fid);
  return {"returns " + ReturnText(code),
          absl::StrCat("local_keys_conflict=", code != 0)};
}

Observation LateSharedContext(const Target& target) {
  const Side side(target, {.caps = kCaps});
  fid_stx* shared = nullptr;
  if (fi_stx_context(side.domain(), side.info().tx_attr, &shared, nullptr)) {
    return {std::string(kNotOffered)};
  }
  // The context stays open, since its endpoint must be closed first.
  const int code = fi_ep_bind(side.ep(), &shared->fid, 0);
  return {"returns " + ReturnText(code),
          absl::StrCat("shares_after_enable=", code == 0)};
}

constexpr Probe kProbes[] = {
    {"read_after_write", WriteThenRead},
    {"plain_write_at_target", WriteIsSilentAtTarget},
    {"write_to_idle_target", WriteWithoutTargetProgress},
    {"write_cq_data", WriteData},
    {"write_cq_data_and_a_receive", WriteDataAndReceive},
    {"write_without_fi_write", WriteWithoutCapability},
    {"fetch_and_add", FetchAdd},
    {"bad_key_write", BadKeyWrite},
    {"bad_key_delivered_write", BadKeyDeliveredWrite},
    {"bad_key_memory", BadKeyMemory},
    {"bad_key_inject", BadKeyInject},
    {"bad_key_read", BadKeyRead},
    {"send_after_bad_key", AfterBadKey},
    {"read_past_the_end", ReadPastEnd},
    {"read_without_access", ReadWithoutAccess},
    {"key_in_use", KeyInUse},
    {"key_in_use_for_local_access", LocalKeyInUse},
    {"shared_context_after_enable", LateSharedContext},
};

}  // namespace

std::span<const Probe> MemoryProbes() { return kProbes; }

}  // namespace fisim::probe
