#include "sim/watch/check/call_site.h"

#include <dlfcn.h>
#include <execinfo.h>

#include <algorithm>
#include <initializer_list>

#include "absl/strings/match.h"
#include "sim/watch/check/words.h"

namespace fisim::check {
namespace {

bool IsIn(const CallSite& frame,
          std::initializer_list<absl::string_view> scopes) {
  return std::ranges::any_of(scopes, [&frame](absl::string_view scope) {
    return absl::StartsWith(frame.function, scope);
  });
}

// What a lambda that ends in a libfabric call seems to be called from.
bool IsPlumbing(const CallSite& frame) {
  return IsIn(frame, {"absl::", "std::"});
}

bool InWrapper(const void* return_address) {
  return IsWrapper(FramesAt(return_address).front());
}

bool InHelper(const void* return_address) {
  const std::vector<CallSite>& frames = FramesAt(return_address);
  return IsIn(frames.back(),
              {"fisim::Endpoint::", "fisim::Rank::",
               "fisim::shim::EndpointState::", "fisim::shim::RankState::"}) ||
         std::ranges::all_of(frames, IsPlumbing);
}

// The return addresses of the calling thread, innermost first.
std::vector<void*> Stack() {
  std::vector<void*> stack(64);
  stack.resize(backtrace(stack.data(), static_cast<int>(stack.size())));
  return stack;
}

// The first frame from `return_address` outwards that is not `skipped`, if that
// call is still being made.
const void* Past(bool (*skipped)(const void*), const void* return_address) {
  if (return_address == nullptr || !skipped(return_address))
    return return_address;
  const std::vector<void*> stack = Stack();
  const auto caller = std::find_if_not(std::ranges::find(stack, return_address),
                                       stack.end(), skipped);
  return caller != stack.end() ? *caller : return_address;
}

// A call that one of the test kit's helpers is still making is its caller's.
const void* PastHelpers(const void* return_address) {
  return Past(InHelper, return_address);
}

}  // namespace

const void* Resolve(RawCallSite site) {
  const auto bits = reinterpret_cast<uintptr_t>(site.return_address);
  if ((bits & kInWords) != 0) {
    return AddressFor(static_cast<const char*>(site.outer),
                      static_cast<int>(bits & ~kInWords));
  }
  const bool wrapped = site.outer != nullptr && InWrapper(site.return_address);
  return PastHelpers(wrapped ? site.outer : site.return_address);
}

[[gnu::no_sanitize_address]] const void* Resolve(api::Caller caller) {
  while (InWrapper(caller.return_address)) {
    const api::Caller outer = Outer(caller);
    // Out of Outer's reach, as when a sanitizer pads the frames between.
    if (outer.return_address == nullptr)
      return PastHelpers(Past(InWrapper, caller.return_address));
    caller = outer;
  }
  return PastHelpers(caller.return_address);
}

const void* CallerOfLibrary() {
  const std::vector<void*> stack = Stack();
  const void* caller = nullptr;
  for (size_t i = 0; i + 1 < stack.size(); ++i) {
    Dl_info info{};
    if (dladdr(stack[i], &info) != 0 &&
        IsLibfabric(absl::NullSafeStringView(info.dli_fname))) {
      caller = stack[i + 1];
    }
  }
  return PastHelpers(caller);
}

bool IsLibfabric(absl::string_view library) {
  return absl::StartsWith(BaseName(library), "libfabric.so");
}

}  // namespace fisim::check
