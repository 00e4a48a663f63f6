#ifndef TESTS_STRESS_SCALE_H_
#define TESTS_STRESS_SCALE_H_

#include <cstdint>
#include <cstdlib>

namespace fisim::stress {

// How much to do: a little by default, and the whole soak with SOAK=1.
inline uint64_t Amount(uint64_t quick, uint64_t soak) {
  return std::getenv("SOAK") != nullptr ? soak : quick;
}

}  // namespace fisim::stress

#endif  // TESTS_STRESS_SCALE_H_
