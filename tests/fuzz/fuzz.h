// What a fuzz target is: a function of any text that must not crash, and that
// states with Require what must hold of the result.
#ifndef TESTS_FUZZ_FUZZ_H_
#define TESTS_FUZZ_FUZZ_H_

#include <cstdlib>
#include <iostream>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace fisim::fuzz {

// Each target defines this. It returns whether its parser accepted `text`.
bool Try(absl::string_view text);

inline void Require(bool holds, absl::string_view property,
                    absl::string_view evidence) {
  if (holds) return;
  std::cerr << "it is not true that " << property << ":\n" << evidence << "\n";
  std::abort();
}

inline void Require(const absl::Status& status, absl::string_view property) {
  Require(status.ok(), property, status.message());
}

}  // namespace fisim::fuzz

#endif  // TESTS_FUZZ_FUZZ_H_
