// Frees memory that the provider still has, which only a memory checker shows.
// It succeeds if each case is found.

#include <cstdlib>
#include <iostream>
#include <string>
#include <vector>

#include "sim/watch/check/testing/rig.h"

namespace fisim::check {
namespace {

bool Finds(const std::vector<std::string>& badges,
           void (*run)(Rig&, void* memory)) {
  Rig rig;
  rig.Pair();
  run(rig, std::calloc(1, 8));
  rig.Drain();
  for (const Finding& finding : rig.checker().findings()) std::cout << finding;
  return rig.Badges() == badges;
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

void FreeBeforeClosingTheEndpoint(Rig& rig, void* memory) {
  Must(fi_recv(rig.b.ep, memory, 8, nullptr, FI_ADDR_UNSPEC, nullptr));
  std::free(memory);
  Must(fi_close(&rig.b.ep->fid));
}

void FreeBeforeClosingTheRegion(Rig& rig, void* memory) {
  fid_mr* region = rig.Register(memory, 8, kRemoteAccess);
  std::free(memory);
  Must(fi_close(&region->fid));
}

void FreeAfterClosingBoth(Rig& rig, void* memory) {
  fid_mr* region = rig.Register(memory, 8, kRemoteAccess);
  Must(fi_recv(rig.b.ep, memory, 8, nullptr, FI_ADDR_UNSPEC, nullptr));
  Must(fi_close(&rig.b.ep->fid));
  Must(fi_close(&region->fid));
  std::free(memory);
}

}  // namespace
}  // namespace fisim::check

int main() {
  namespace check = fisim::check;
  constexpr char kReleased[] = "error[buffer-released-in-flight]";
  const bool all =
      check::Finds({kReleased}, check::FreeWhilePosted) &&
      check::Finds({kReleased}, check::FreeBeforeTheEntryIsRead) &&
      check::Finds({"error[mr-memory-unbacked]"}, check::FreeWhileRegistered) &&
      check::Finds({"warning[buffer-released-in-flight]"},
                   check::FreeBeforeClosingTheEndpoint) &&
      check::Finds({"warning[mr-memory-unbacked]"},
                   check::FreeBeforeClosingTheRegion) &&
      check::Finds({}, check::FreeAfterClosingBoth);
  return all ? EXIT_SUCCESS : EXIT_FAILURE;
}
