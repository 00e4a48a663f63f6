// Times `sim` beside libfabric's real providers. tests/bench/run makes a table
// of the results.
#include <exception>
#include <utility>

#include "tests/bench/net.h"
#include "tests/bench/work.h"

namespace fisim::bench {
namespace {

bool sim_failed = false;

}  // namespace

benchmark::internal::Benchmark* AddFor(const std::string& name,
                                       const std::string& provider, Work work) {
  const std::string full_name = name + "/" + provider;
  const auto run = [=, work = std::move(work)](benchmark::State& state) {
    try {
      work(state, provider);
    } catch (const std::exception& error) {
      state.SkipWithError(error.what());
      sim_failed |= provider == "sim";
    }
  };
  return benchmark::RegisterBenchmark(full_name.c_str(), run)->UseRealTime();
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
