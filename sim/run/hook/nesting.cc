#include "sim/run/hook/nesting.h"

#include <execinfo.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <span>

namespace fisim::hook {

bool IsWithinAnotherFiFabric(const void* return_address) {
  std::array<void*, 64> frames{};
  const std::span stack(frames.data(), backtrace(frames.data(), frames.size()));
  // A helper of libfabric's calls the hook, and fi_fabric calls that, unless
  // the two were compiled into one.
  const auto helper = std::ranges::find(stack, return_address);
  if (stack.end() - helper < 2) return false;
  const auto recurs = [&](auto frame) {
    const void* function = _Unwind_FindEnclosingFunction(*frame);
    return function != nullptr &&
           std::any_of(frame + 1, stack.end(), [&](void* outer) {
             return _Unwind_FindEnclosingFunction(outer) == function;
           });
  };
  return recurs(helper) || recurs(helper + 1);
}

}  // namespace fisim::hook
