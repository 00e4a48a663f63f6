// Lets a seed decide the fields that a profile leaves to it.
#ifndef SIM_FABRIC_PROFILE_VARY_H_
#define SIM_FABRIC_PROFILE_VARY_H_

#include "fisim/profile.h"
#include "sim/decide/choice/chooser.h"

namespace fisim::profile {

// Call it once, as a run starts. Processes with one seed make the same changes,
// so they agree on how memory is addressed. The calm answers change nothing,
// and no answer makes fi_getinfo refuse hints that it would have met.
void Vary(choice::Chooser& chooser, Profile& profile);

}  // namespace fisim::profile

#endif  // SIM_FABRIC_PROFILE_VARY_H_
