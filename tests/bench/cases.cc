// Times whole cases of the test kit, which no real provider can be compared
// with. Each benchmark is named WORK/sim, as tests/bench/run expects.
#include <cstdlib>
#include <iostream>

#include "benchmark/benchmark.h"
#include "fisim/fabric.h"

namespace fisim::bench {
namespace {

void Require(bool condition, const Outcome& outcome) {
  if (condition) return;
  std::cerr << "a case ended wrongly\n" << outcome.Report();
  std::exit(1);
}

// Each rank passes `rounds` messages to the next.
CaseBody Ring(int ranks, int rounds) {
  return [=](Fabric& fabric) {
    fabric.Ranks(ranks, [=](Rank& self) {
      Endpoint& endpoint = self.Open();
      const fi_addr_t next =
          endpoint.Peer(self.NameOf((self.index() + 1) % ranks));
      for (int round = 0; round < rounds; ++round) {
        const std::string text = std::to_string(round);
        const uint64_t tag = round;
        void* receive = endpoint.PostRecv({.tag = tag, .size = 16});
        endpoint.Send(next, text, {.tag = tag});
        Require(endpoint.Await(receive).bytes == text, {});
      }
    });
    fabric.Run();
  };
}

// The kit's own helpers, in one long calm case.
void KitMessage(benchmark::State& state) {
  constexpr int kRounds = 2000;
  while (state.KeepRunningBatch(2 * kRounds)) {
    const Outcome outcome = RunCase(Ring(2, kRounds));
    Require(outcome.passed(), outcome);
  }
}
BENCHMARK(KitMessage)->Name("kit_message/sim");

void SearchSeed(benchmark::State& state) {
  constexpr int kSeeds = 100;
  for (uint64_t first = 1; state.KeepRunningBatch(kSeeds); first += kSeeds) {
    const SearchOutcome search =
        SearchCase(Ring(4, 25), {.seeds = kSeeds, .first_seed = first});
    Require(search.seeds_run == kSeeds && !search.failing_seed, search.outcome);
  }
}
BENCHMARK(SearchSeed)->Name("seed_of_4_ranks_100_messages/sim");

// As a test does it: in FI_SIM_JOBS worker processes, for FI_SIM_SEEDS seeds.
void SearchInWorkers(benchmark::State& state) {
  const char* seeds = std::getenv("FI_SIM_SEEDS");
  if (seeds == nullptr) return state.SkipWithError("not offered");
  while (state.KeepRunningBatch(std::atoi(seeds))) fisim::Test(Ring(4, 25));
}
BENCHMARK(SearchInWorkers)->Name("seed_in_two_workers/sim")->UseRealTime();

void ManyRanks(benchmark::State& state, int ranks) {
  while (state.KeepRunningBatch(ranks)) {
    const Outcome outcome = RunCase(Ring(ranks, 1));
    Require(outcome.passed(), outcome);
  }
}
BENCHMARK_CAPTURE(ManyRanks, , 100)->Name("scale_ranks_100/sim");
BENCHMARK_CAPTURE(ManyRanks, , 1000)->Name("scale_ranks_1000/sim");
BENCHMARK_CAPTURE(ManyRanks, , 10000)->Name("scale_ranks_10000/sim");

// As many messages as rules, each of which delays one of them.
void ManyRules(benchmark::State& state, int rules) {
  std::string script;
  for (int tag = 0; tag < rules; ++tag) {
    script += "delay tsend tag=" + std::to_string(tag) + " by=1us\n";
  }
  while (state.KeepRunningBatch(rules)) {
    const Outcome outcome = RunCase([&](Fabric& fabric) {
      fabric.Inject(script);
      Ring(1, rules)(fabric);
    });
    Require(outcome.passed(), outcome);
  }
}
BENCHMARK_CAPTURE(ManyRules, , 100)->Name("scale_fault_rules_100/sim");
BENCHMARK_CAPTURE(ManyRules, , 1000)->Name("scale_fault_rules_1000/sim");
BENCHMARK_CAPTURE(ManyRules, , 10000)->Name("scale_fault_rules_10000/sim");

void HangReport(benchmark::State& state) {
  while (state.KeepRunning()) {
    const Outcome outcome = RunCase([](Fabric& fabric) {
      fabric.Ranks(10, [](Rank& self) {
        Endpoint& endpoint = self.Open();
        for (uint64_t tag = 0; tag < 1000; ++tag) {
          endpoint.PostRecv({.tag = tag, .size = 8});
        }
        endpoint.AwaitRx();
      });
    });
    Require(outcome.hung(), outcome);
  }
}
BENCHMARK(HangReport)->Name("hang_with_10000_receives/sim");

// Rank 0 wrongly counts on hearing from the others in order, and else hangs.
void AssumesAnOrder(Fabric& fabric) {
  fabric.Ranks(4, [](Rank& self) {
    Endpoint& endpoint = self.Open();
    if (self.index() != 0) {
      endpoint.Send(endpoint.Peer("rank0"), self.name());
      return;
    }
    for (int sender = 1; sender < self.size(); ++sender) {
      if (endpoint.Recv().bytes != self.NameOf(sender)) endpoint.Recv();
    }
  });
}

void FindAndShrink(benchmark::State& state) {
  while (state.KeepRunning()) {
    const SearchOutcome search = SearchCase(AssumesAnOrder);
    Require(search.failing_seed.has_value(), search.outcome);
  }
}
BENCHMARK(FindAndShrink)->Name("find_and_shrink/sim");

}  // namespace
}  // namespace fisim::bench

BENCHMARK_MAIN();
