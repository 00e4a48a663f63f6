// What fisim's own code takes to be true. Every `bazel test` has it checked, by
// setting FISIM_INVARIANTS, and so tests the very binaries that users run.
#ifndef SIM_UTIL_INVARIANT_H_
#define SIM_UTIL_INVARIANT_H_

#include <cstdio>
#include <cstdlib>

namespace fisim::util {

inline const bool kChecksInvariants =
    std::getenv("FISIM_INVARIANTS") != nullptr;

[[noreturn, gnu::cold]] inline void BreakInvariant(const char* file, int line,
                                                   const char* condition) {
  std::fprintf(stderr, "%s:%d: fisim has broken its own invariant: %s\n", file,
               line, condition);
  std::abort();
}

}  // namespace fisim::util

#define FISIM_INVARIANT(condition)                                       \
  (__builtin_expect(::fisim::util::kChecksInvariants, 0) && !(condition) \
       ? ::fisim::util::BreakInvariant(__FILE__, __LINE__, #condition)   \
       : void())

#endif  // SIM_UTIL_INVARIANT_H_
