// Shows where profiles differ.
#ifndef SIM_FABRIC_PROFILE_COMPARE_H_
#define SIM_FABRIC_PROFILE_COMPARE_H_

#include <span>
#include <string>

#include "fisim/profile.h"

namespace fisim::profile {

// A table with a column for each profile, and a row for each field, or for each
// name of a list, that is not the same in all of them.
std::string Compare(std::span<const Profile> profiles);

}  // namespace fisim::profile

#endif  // SIM_FABRIC_PROFILE_COMPARE_H_
