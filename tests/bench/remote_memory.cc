#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>

#include "tests/bench/messages.h"
#include "tests/bench/work.h"

namespace fisim::bench {
namespace {

void WriteWithData(benchmark::State& state, const std::string& provider) {
  constexpr size_t kDepth = 48;
  Payloads payloads(8, kDepth);
  const Offer offer(provider, {.caps = FI_TAGGED | FI_RMA});
  Net net(offer);
  Greet(net[0], net[1]);
  const Window window = net.Expose(payloads.destination(0), 8 * kDepth);
  while (Running(state, kDepth)) {
    for (size_t i = 0; i < kDepth; ++i) {
      const void* data = payloads.Fresh(i);
      Post(net[0], net[1], [&] {
        return fi_writedata(net[0].ep, data, 8, nullptr, i, net[1].address,
                            window.address + 8 * i, window.key, nullptr);
      });
    }
    uint64_t seen = 0;
    Await(net[0], kDepth, net[1], kDepth, [&](const fi_cq_tagged_entry& entry) {
      seen |= uint64_t{1} << entry.data % 64;
    });
    Expect(seen == (uint64_t{1} << kDepth) - 1, "wrong CQ data");
    payloads.CheckEnds();
  }
}

// Reads from regions that take turns.
Work Read(size_t bytes, size_t depth, size_t regions = 1) {
  return [=](benchmark::State& state, const std::string& provider) {
    Payloads payloads(bytes, depth);
    const Offer offer(provider, {.caps = FI_TAGGED | FI_RMA});
    Net net(offer);
    Greet(net[0], net[1]);
    std::vector<Window> windows(regions);
    for (Window& window : windows) {
      window = net.Expose(payloads.source(0), bytes * depth);
    }
    for (size_t turn = 0; Running(state, depth);) {
      for (size_t i = 0; i < depth; ++i) {
        const Window& window = windows[turn];
        if (++turn == regions) turn = 0;
        payloads.Fresh(i);
        Post(net[0], net[1], [&] {
          return fi_read(net[0].ep, payloads.destination(i), bytes, nullptr,
                         net[1].address, window.address + bytes * i, window.key,
                         nullptr);
        });
      }
      Await(net[0], depth, net[1], 0);
      payloads.CheckEnds();
    }
    payloads.CheckAll();
  };
}

void FetchAdd(benchmark::State& state, const std::string& provider) {
  uint64_t total = 0;
  const Offer offer(provider, {.caps = FI_TAGGED | FI_ATOMIC});
  Net net(offer);
  Greet(net[0], net[1]);
  const Window window = net.Expose(&total, sizeof total);
  const uint64_t one = 1;
  for (uint64_t expected = 0; Running(state, 1); ++expected) {
    uint64_t before = ~expected;
    Post(net[0], net[1], [&] {
      return fi_fetch_atomic(net[0].ep, &one, 1, nullptr, &before, nullptr,
                             net[1].address, window.address, window.key,
                             FI_UINT64, FI_SUM, nullptr);
    });
    Await(net[0], 1, net[1], 0);
    Expect(before == expected, "a wrong sum");
  }
}

void CountedWrites(benchmark::State& state, const std::string& provider) {
  constexpr size_t kBytes = 32;
  constexpr size_t kDepth = 20;
  Payloads payloads(kBytes, kDepth);
  const Offer offer(provider, {.caps = FI_RMA, .counter = true});
  Net net(offer);
  const Window window = net.Expose(payloads.destination(0), kBytes * kDepth);
  uint64_t posted = 0;
  const auto write_all = [&] {
    for (size_t i = 0; i < kDepth; ++i, ++posted) {
      const iovec from = {payloads.Fresh(i), kBytes};
      const fi_rma_iov to = {window.address + kBytes * i, kBytes, window.key};
      const fi_msg_rma write = {.msg_iov = &from,
                                .iov_count = 1,
                                .addr = net[1].address,
                                .rma_iov = &to,
                                .rma_iov_count = 1};
      Post(net[0], net[1], [&] {
        return fi_writemsg(net[0].ep, &write, FI_DELIVERY_COMPLETE);
      });
    }
    for (Patience patience; fi_cntr_read(net[0].counter) < posted;
         patience.Spend()) {
      net[1].Poll();
    }
    payloads.CheckEnds();
  };
  write_all();
  while (Running(state, kDepth)) write_all();
  payloads.CheckAll();
}

void Registration(benchmark::State& state, const std::string& provider) {
  std::vector<char> memory(65536);
  const Offer offer(provider, {.caps = FI_TAGGED | FI_RMA});
  const Net net(offer);
  Greet(net[0], net[1]);
  for (uint64_t key = 1; Running(state, 1); ++key) {
    fid_mr* region = nullptr;
    Check(fi_mr_reg(net.domain(), memory.data(), memory.size(), FI_REMOTE_WRITE,
                    0, key, 0, &region, nullptr),
          "fi_mr_reg");
    Check(fi_close(&region->fid), "fi_close");
  }
}

}  // namespace

void AddRemoteMemory() {
  Add("writedata_8B_x48", WriteWithData);
  Add("read_512B_x12", Read(512, 12));
  Add("read_300000B", Read(300000, 1));
  Add("fetch_add", FetchAdd);
  Add("counted_write_32B_x20", CountedWrites);
  Add("registration", Registration);
  for (const size_t regions : {1000, 10000, 100000}) {
    AddFor("scale_regions_" + std::to_string(regions), "sim",
           Read(8, 12, regions));
  }
}

}  // namespace fisim::bench
