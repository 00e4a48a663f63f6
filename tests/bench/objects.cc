#include <malloc.h>
#include <netinet/in.h>

#include "tests/bench/messages.h"
#include "tests/bench/work.h"

namespace fisim::bench {
namespace {

double HeapBytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
}

void PassRound(const Net& net, size_t ports) {
  for (size_t i = 0; i < ports; ++i) Greet(net[i], net[(i + 1) % ports]);
}

// Opens everything, passes a message round a ring, and closes everything.
Work WholeCase(size_t ports) {
  return [=](benchmark::State& state, const std::string& provider) {
    const Offer offer(provider, {});
    while (Running(state, 1)) PassRound(Net(offer, ports), ports);
  };
}

// The same, timed for each endpoint.
Work Ring(size_t ports) {
  return [=](benchmark::State& state, const std::string& provider) {
    const Offer offer(provider, {});
    while (Running(state, ports)) PassRound(Net(offer, ports), ports);
  };
}

Work Addresses(size_t count) {
  return [=](benchmark::State& state, const std::string& provider) {
    const Offer offer(provider, {});
    Expect(offer.info()->addr_format == FI_SOCKADDR_IN, "not IPv4 addresses");
    std::vector<sockaddr_in> names(count);
    for (uint32_t i = 0; i < count; ++i) {
      names[i] = {AF_INET, htons(1), {htonl((10U << 24) + i + 1)}};
    }
    std::vector<fi_addr_t> addresses(count);
    while (Running(state, count)) {
      const Net net(offer, 0);
      Expect(fi_av_insert(net.av(), names.data(), count, addresses.data(), 0,
                          nullptr) == static_cast<int>(count),
             "fi_av_insert left some out");
    }
  };
}

void LongRun(benchmark::State& state, const std::string& provider) {
  constexpr size_t kDepth = 50;
  Payloads payloads(8, kDepth);
  const Offer offer(provider, {});
  const Net net(offer);
  for (int i = 0; i < 1000; ++i) Transfer(net[0], net[1], payloads, 8, kDepth);
  const double before = HeapBytes();
  while (Running(state, kDepth)) Transfer(net[0], net[1], payloads, 8, kDepth);
  state.counters["heap_bytes"] = HeapBytes() - before;
}

}  // namespace

void AddObjects() {
  Add("case_2_endpoints", WholeCase(2));
  Add("case_64_endpoints", WholeCase(64));
  for (const size_t count : {1000, 10000, 100000}) {
    const std::string suffix = std::to_string(count);
    AddFor("scale_endpoints_" + suffix, "sim", Ring(count));
    AddFor("scale_addresses_" + suffix, "sim", Addresses(count));
  }
  AddFor("long_run_100M_growth", "sim", LongRun)
      ->Iterations(100'000'000)
      ->Repetitions(1);
}

}  // namespace fisim::bench
