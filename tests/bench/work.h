// The registry of benchmarks. Each is named WORK/PROVIDER.
#ifndef TESTS_BENCH_WORK_H_
#define TESTS_BENCH_WORK_H_

#include <cstddef>
#include <functional>
#include <string>

#include "benchmark/benchmark.h"

namespace fisim::bench {

using Work =
    std::function<void(benchmark::State& state, const std::string& provider)>;

// Registers `work` for one provider. A failure on `sim` fails the run.
benchmark::internal::Benchmark* AddFor(const std::string& name,
                                       const std::string& provider, Work work);
// Registers it for `sim` and the real providers that it is compared with.
void Add(const std::string& name, const Work& work);

// Under Callgrind, the instructions between these are counted.
void StartCounting();
void StopCounting(const benchmark::State& state);
inline bool counting = false;

// Keeps the benchmark running, `batch` units of work at a time.
inline bool Running(benchmark::State& state, size_t batch) {
  const bool more =
      state.KeepRunningBatch(static_cast<benchmark::IterationCount>(batch));
  if (more != counting) [[unlikely]]
    more ? StartCounting() : StopCounting(state);
  return more;
}

void AddMessages();
void AddMatching();
void AddRemoteMemory();
void AddThreads();
void AddObjects();

}  // namespace fisim::bench

#endif  // TESTS_BENCH_WORK_H_
