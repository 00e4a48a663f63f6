// The one file of the tests that is built with inlining.

#include "sim/watch/check/testing/rig.h"

namespace fisim::check {
namespace {

int InjectTooMuch(Rig& rig) {
  fi_inject(rig.a.ep, rig.out, rig.profile.inject_size + 1, rig.b.address);
  return __LINE__ - 1;
}

}  // namespace

int InjectTooMuchWhenOptimized(Rig& rig) { return InjectTooMuch(rig); }

}  // namespace fisim::check
