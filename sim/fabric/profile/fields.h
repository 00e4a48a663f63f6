// The one table of a profile's fields. Reading, writing, overriding, checking
// and comparing profiles all walk it.
#ifndef SIM_FABRIC_PROFILE_FIELDS_H_
#define SIM_FABRIC_PROFILE_FIELDS_H_

#include <cstdint>
#include <span>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sim/fabric/profile/field.h"

namespace fisim::profile {

// The most that the fields of each kind may hold.
inline constexpr uint64_t kMaxQueue = uint64_t{1} << 32;
inline constexpr uint64_t kMaxBuffer = uint64_t{1} << 30;
inline constexpr uint64_t kMaxPrefix = 4096;
inline constexpr uint64_t kMaxContexts = 256;

// In the order that they are written: those within a TOML table come last.
std::span<const Field> Fields();

// An unknown name is refused with the nearest known one.
absl::StatusOr<const Field*> FindField(absl::string_view name);

// Sets one field. An error starts with the field's name.
absl::Status SetField(absl::string_view name, const Value& value,
                      Profile& profile);

// Refuses fields that are each possible, but not together.
absl::Status CheckAgreement(const Profile& profile);

}  // namespace fisim::profile

#endif  // SIM_FABRIC_PROFILE_FIELDS_H_
