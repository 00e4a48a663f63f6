#include "sim/search/trial.h"

namespace fisim::search {

void Result::Count(const Result& other) {
  operations += other.operations;
  for (size_t site = 0; site < coverage.size(); ++site) {
    coverage[site].asked += other.coverage[site].asked;
    coverage[site].taken += other.coverage[site].taken;
  }
  for (const auto& [rule, fired] : other.faults) faults[rule] += fired;
}

const char* Name(Ending ending) {
  constexpr const char* kNames[] = {"passed", "skipped", "failed", "hung",
                                    "unusable"};
  return kNames[static_cast<size_t>(ending)];
}

}  // namespace fisim::search
