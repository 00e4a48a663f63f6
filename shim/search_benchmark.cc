// How fast the test kit runs cases, checker included.
#include <benchmark/benchmark.h>

#include "fisim/fabric.h"

namespace fisim {
namespace {

// Each rank of a ring sends `laps` messages, one at a time.
void Ring(Fabric& fabric, int ranks, int laps) {
  fabric.Ranks(ranks, [laps](Rank& self) {
    Endpoint& endpoint = self.Open({.caps = FI_TAGGED});
    const fi_addr_t next =
        endpoint.Peer(self.NameOf((self.index() + 1) % self.size()));
    for (int lap = 0; lap < laps; ++lap) {
      void* receive = endpoint.PostRecv({.size = 8});
      endpoint.Send(next, "8 bytes.");
      endpoint.Await(receive);
    }
  });
  fabric.Run();
}

void Search(benchmark::State& state, const char* profile, int laps) {
  constexpr int kSeeds = 1000;
  uint64_t first_seed = 1;
  while (state.KeepRunningBatch(kSeeds)) {
    const SearchOutcome found = SearchCase(
        [laps](Fabric& fabric) { Ring(fabric, 4, laps); },
        {.seeds = kSeeds, .first_seed = first_seed, .profile = profile});
    if (!found.outcome.passed())
      state.SkipWithError(found.outcome.Report().c_str());
    first_seed += kSeeds;
  }
  state.SetItemsProcessed(state.iterations());
}
BENCHMARK_CAPTURE(Search, 4_ranks_no_messages, "strict", 0);
BENCHMARK_CAPTURE(Search, 4_ranks_100_messages, "strict", 25);
BENCHMARK_CAPTURE(Search, 4_ranks_100_messages_default_profile, "default", 25);

void Ranks(benchmark::State& state) {
  while (state.KeepRunning()) {
    const Outcome outcome = RunCase([&](Fabric& fabric) {
      Ring(fabric, static_cast<int>(state.range(0)), 1);
    });
    if (!outcome.passed()) state.SkipWithError(outcome.Report().c_str());
  }
}
BENCHMARK(Ranks)
    ->RangeMultiplier(10)
    ->Range(100, 10'000)
    ->Unit(benchmark::kMillisecond);

void Hang(benchmark::State& state) {
  while (state.KeepRunning()) {
    const Outcome outcome = RunCase([&](Fabric& fabric) {
      fabric.Ranks(static_cast<int>(state.range(0)),
                   [](Rank& self) { self.Open().Recv(); });
    });
    if (!outcome.hung()) state.SkipWithError("no hang");
  }
}
BENCHMARK(Hang)->Arg(2)->Arg(10'000)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace fisim

BENCHMARK_MAIN();
