// What the checker adds: each benchmark runs with it (/1) and without (/0).

#include <benchmark/benchmark.h>

#include <array>
#include <vector>

#include "sim/check/testing/rig.h"

namespace fisim::check {
namespace {

void Prepare(Rig& rig, const benchmark::State& state) {
  rig.profile.rx_size = 1 << 20;
  rig.profile.cq_size = 1 << 21;
  if (state.range(0) == 0) rig.layer().set_watcher(nullptr);
  rig.Pair();
}

// A receive, a send and both completions, behind that many other receives.
void Message(benchmark::State& state) {
  Rig rig;
  Prepare(rig, state);
  std::vector<uint64_t> waiting(state.range(1));
  for (uint64_t& word : waiting) {
    Must(fi_trecv(rig.b.ep, &word, 8, nullptr, FI_ADDR_UNSPEC, 1, 0, nullptr));
  }
  std::array<fi_cq_tagged_entry, 1> entry;
  for ([[maybe_unused]] auto each : state) {
    fi_trecv(rig.b.ep, rig.in, 8, nullptr, FI_ADDR_UNSPEC, 7, 0, nullptr);
    fi_tsend(rig.a.ep, rig.out, 8, nullptr, rig.b.address, 7, nullptr);
    while (fi_cq_read(rig.b.cq, entry.data(), 1) != 1) {
    }
    while (fi_cq_read(rig.a.cq, entry.data(), 1) != 1) {
    }
  }
}
BENCHMARK(Message)->ArgsProduct({{0, 1}, {0, 100000}});

// An endpoint and its CQ, from opening to closing.
void TwoObjects(benchmark::State& state) {
  Rig rig;
  Prepare(rig, state);
  for ([[maybe_unused]] auto each : state) {
    const End end = rig.Bound();
    Must(fi_enable(end.ep));
    Must(fi_close(&end.ep->fid));
    Must(fi_close(&end.cq->fid));
  }
}
BENCHMARK(TwoObjects)->Arg(0)->Arg(1);

}  // namespace
}  // namespace fisim::check

BENCHMARK_MAIN();
