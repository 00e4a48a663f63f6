// Times `sim` beside libfabric's real providers. tests/bench/run makes a table
// of the results.
#include <valgrind/callgrind.h>

#include <exception>
#include <utility>

#include "tests/bench/net.h"
#include "tests/bench/work.h"

namespace fisim::bench {
namespace {

bool sim_failed = false;

std::string current_name;

}  // namespace

void StartCounting() {
  counting = true;
  CALLGRIND_START_INSTRUMENTATION;
  CALLGRIND_ZERO_STATS;
}

void StopCounting(const benchmark::State& state) {
  counting = false;
  const std::string label =
      current_name + " " + std::to_string(state.iterations());
  CALLGRIND_DUMP_STATS_AT(label.c_str());
}

benchmark::internal::Benchmark* AddFor(const std::string& name,
                                       const std::string& provider, Work work) {
  const std::string full_name = name + "/" + provider;
  const auto run = [=, work = std::move(work)](benchmark::State& state) {
    current_name = full_name;
    try {
      work(state, provider);
    } catch (const std::exception& error) {
      state.SkipWithError(error.what());
      sim_failed |= provider == "sim";
    }
  };
  auto* added =
      benchmark::RegisterBenchmark(full_name.c_str(), run)->UseRealTime();
  // Enough that the first, which grow pools and queues, count for little.
  constexpr int kCounted = 20000;
  return RUNNING_ON_VALGRIND != 0 ? added->Iterations(kCounted) : added;
}

void Add(const std::string& name, const Work& work) {
  for (const char* provider : {"sim", "shm", "sm2", "tcp"}) {
    AddFor(name, provider, work);
  }
}

}  // namespace fisim::bench

int main(int argc, char** argv) {
  namespace bench = fisim::bench;
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  const uint32_t version = fi_version();
  benchmark::AddCustomContext("libfabric", fi_tostr(&version, FI_TYPE_VERSION));
  bench::AddMessages();
  bench::AddMatching();
  bench::AddRemoteMemory();
  bench::AddThreads();
  bench::AddObjects();
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return bench::sim_failed ? 1 : 0;
}
