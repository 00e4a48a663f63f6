// libFuzzer's way into a target.

#include <cstddef>
#include <cstdint>

#include "tests/fuzz/fuzz.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fisim::fuzz::Try({reinterpret_cast<const char*>(data), size});
  return 0;
}
