// What a choice and a fault script cost.

#include <benchmark/benchmark.h>

#include <string>

#include "absl/strings/substitute.h"
#include "sim/choice/chooser.h"
#include "sim/choice/faults.h"

namespace fisim::choice {
namespace {

void Choose(benchmark::State& state) {
  Chooser chooser(1);
  Point point{Site::kFaultFires, chooser.Actor("client/ep0"),
              api::Call::kTsend};
  for (auto _ : state) {
    ++point.ordinal;
    benchmark::DoNotOptimize(chooser.Choose(point, 8));
  }
}
BENCHMARK(Choose);

void StartARun(benchmark::State& state) {
  for (auto _ : state) {
    Chooser chooser(1);
    benchmark::DoNotOptimize(Faults(chooser).empty());
  }
}
BENCHMARK(StartARun);

// Reads N rules, and makes N calls, on each of which one fires.
void Script(benchmark::State& state, const char* rule) {
  std::string script;
  for (int64_t i = 1; i <= state.range(); ++i) {
    absl::SubstituteAndAppend(&script, rule, i);
  }
  for (auto _ : state) {
    Chooser chooser(std::nullopt);
    Faults faults(chooser);
    faults.Add(script, absl::ZeroDuration()).IgnoreError();
    for (uint64_t i = 1; i <= static_cast<uint64_t>(state.range()); ++i) {
      if (!faults.OnAttempt({.call = api::Call::kTsend,
                             .rank = "client",
                             .tag = i * 2,
                             .bytes = i,
                             .now = absl::Seconds(i)})) {
        state.SkipWithError("a rule did not fire");
      }
    }
  }
  state.SetItemsProcessed(state.iterations() * state.range());
}

void Tenfold(benchmark::internal::Benchmark* benchmark) {
  benchmark->RangeMultiplier(10)->Range(1000, 100000);
}
BENCHMARK_CAPTURE(Script, by_count, "drop tsend nth=$0\n")->Apply(Tenfold);
BENCHMARK_CAPTURE(Script, by_size, "drop size=$0\n")->Apply(Tenfold);
BENCHMARK_CAPTURE(Script, by_time, "drop at=$0s for=1s\n")->Apply(Tenfold);

}  // namespace
}  // namespace fisim::choice

BENCHMARK_MAIN();
