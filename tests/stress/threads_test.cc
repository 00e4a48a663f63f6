// Many operations from real threads, with faults, each of them accounted for.

#include <array>
#include <atomic>
#include <thread>
#include <vector>

#include "fisim/testing.h"
#include "tests/stress/scale.h"

namespace fisim::stress {
namespace {

constexpr int kThreadsPerRank = 2;
constexpr size_t kWindow = 32;
constexpr size_t kLongBytes = 20000;

struct Totals {
  std::atomic<uint64_t> posted = 0;
  std::atomic<uint64_t> succeeded = 0;
  std::atomic<uint64_t> failed = 0;
  // The sums of the numbers that messages carried.
  std::atomic<uint64_t> sent = 0;
  std::atomic<uint64_t> received = 0;
  std::atomic<int> busy_threads = 2 * kThreadsPerRank;
};

// The context of an operation. Any thread of its rank may read its entry.
struct Slot {
  std::atomic<bool> in_flight = false;
  bool sends = false;
  std::vector<uint64_t> data =
      std::vector<uint64_t>(kLongBytes / sizeof(uint64_t));
};

class Worker {
 public:
  Worker(Endpoint& endpoint, RemoteBuffer target, Totals& totals)
      : endpoint_(endpoint), target_(target), totals_(totals) {}

  void Run(uint64_t operations) {
    for (uint64_t number = 1; number <= operations; Progress()) {
      while (number <= operations && Transmit(number)) ++number;
    }
    for (Slot& slot : transmits_) {
      while (slot.in_flight) Progress();
    }
    --totals_.busy_threads;
    while (totals_.busy_threads != 0 || totals_.received < totals_.sent)
      Progress();
  }

 private:
  bool Transmit(uint64_t number) {
    Slot& slot = transmits_[number % kWindow];
    if (slot.in_flight) return false;
    slot.sends = number % 3 == 0;
    slot.data[0] = number;
    slot.in_flight = true;
    const size_t bytes = number % 100 == 0 ? kLongBytes : 8;
    fid_ep* ep = endpoint_.ep();
    void* data = slot.data.data();
    const ssize_t result =
        slot.sends ? fi_send(ep, data, bytes, nullptr, target_.peer, &slot)
        : number % 3 == 1 ? fi_write(ep, data, bytes, nullptr, target_.peer,
                                     target_.address, target_.key, &slot)
                          : fi_read(ep, data, bytes, nullptr, target_.peer,
                                    target_.address, target_.key, &slot);
    if (result == 0) {
      ++totals_.posted;
    } else {
      EXPECT_EQ(result, -FI_EAGAIN);
      slot.in_flight = false;
    }
    return result == 0;
  }

  void End(void* context, uint64_t flags, bool succeeded) {
    Slot& slot = *static_cast<Slot*>(context);
    if ((flags & FI_RECV) != 0) {
      EXPECT_TRUE(succeeded);
      totals_.received += slot.data[0];
    } else {
      ++(succeeded ? totals_.succeeded : totals_.failed);
      if (succeeded && slot.sends) totals_.sent += slot.data[0];
    }
    EXPECT_TRUE(slot.in_flight.exchange(false)) << "completed twice";
  }

  void Progress() {
    for (Slot& slot : receives_) {
      if (slot.in_flight) continue;
      slot.in_flight = true;
      if (fi_recv(endpoint_.ep(), slot.data.data(), kLongBytes, nullptr,
                  FI_ADDR_UNSPEC, &slot) != 0) {
        slot.in_flight = false;
      }
    }
    bool idle = true;
    for (fid_cq* cq : {endpoint_.tx_cq(), endpoint_.rx_cq()}) {
      std::array<fi_cq_tagged_entry, kWindow> entries;
      const ssize_t count = fi_cq_read(cq, entries.data(), entries.size());
      for (ssize_t i = 0; i < count; ++i)
        End(entries[i].op_context, entries[i].flags, true);
      fi_cq_err_entry error{};
      if (count == -FI_EAVAIL && fi_cq_readerr(cq, &error, 0) == 1) {
        End(error.op_context, error.flags, false);
      }
      idle = idle && count == -FI_EAGAIN;
    }
    // With fewer cores than threads, the peer may be waiting for this core.
    if (idle) std::this_thread::yield();
  }

  Endpoint& endpoint_;
  RemoteBuffer target_;
  Totals& totals_;
  std::array<Slot, kWindow> transmits_;
  std::array<Slot, kWindow> receives_;
};

FABRIC_TEST(Soak, EveryOperationOfFourThreadsEndsOnceDespiteFaults) {
  const uint64_t operations = Amount(200'000, 100'000'000);
  fabric.UseOsThreads();
  fabric.Suppress("rma-unordered-overlap");
  fabric.Inject(
      "fail tx every=1009\n"
      "refuse any every=503\n"
      "delay tx by=20us every=2003\n"
      "reorder tx every=3001\n");
  Totals totals;
  fabric.Ranks(2, [&](Rank& self) {
    Endpoint& endpoint = self.Open({.caps = FI_MSG | FI_RMA});
    endpoint.Expose("target", kLongBytes);
    const RemoteBuffer target =
        endpoint.Remote(self.NameOf(1 - self.index()), "target");
    Worker first(endpoint, target, totals);
    Worker second(endpoint, target, totals);
    std::thread other([&] { second.Run(operations / 4); });
    first.Run(operations / 4);
    other.join();
    self.Barrier();
    endpoint.Close();
  });
  fabric.Run();
  EXPECT_EQ(totals.posted, operations);
  EXPECT_EQ(totals.succeeded + totals.failed, operations);
  EXPECT_GT(totals.failed, 0);
  EXPECT_EQ(totals.received, totals.sent);
}

}  // namespace
}  // namespace fisim::stress
