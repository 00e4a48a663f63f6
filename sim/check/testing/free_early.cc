// Frees memory that the provider still has, which only a memory checker shows.
// It succeeds if each case is found.

#include <cstdlib>
#include <iostream>
#include <string>
#include <vector>

#include "sim/check/testing/rig.h"

namespace fisim::check {
namespace {

bool Finds(const char* badge, void (*run)(Rig&, void* memory)) {
  Rig rig;
  rig.Pair();
  run(rig, std::calloc(1, 8));
  rig.Drain();
  for (const Finding& finding : rig.checker().findings()) std::cout << finding;
  return rig.Badges() == std::vector<std::string>{badge};
}

void FreeWhilePosted(Rig& rig, void* memory) {
  Must(fi_recv(rig.b.ep, memory, 8, nullptr, FI_ADDR_UNSPEC, nullptr));
  std::free(memory);
  Must(rig.Send());
}

void FreeBeforeTheEntryIsRead(Rig& rig, void* memory) {
  Must(fi_send(rig.a.ep, memory, 8, nullptr, rig.b.address, nullptr));
  std::free(memory);
}

void FreeWhileRegistered(Rig& rig, void* memory) {
  const uint64_t key = fi_mr_key(rig.Register(memory, 8, kRemoteAccess));
  std::free(memory);
  Must(rig.Write(0, key));
}

}  // namespace
}  // namespace fisim::check

int main() {
  namespace check = fisim::check;
  constexpr char kReleased[] = "error[buffer-released-in-flight]";
  const bool all =
      check::Finds(kReleased, check::FreeWhilePosted) &&
      check::Finds(kReleased, check::FreeBeforeTheEntryIsRead) &&
      check::Finds("error[mr-memory-unbacked]", check::FreeWhileRegistered);
  return all ? EXIT_SUCCESS : EXIT_FAILURE;
}
