// One field of a profile, and the kinds of value that fields hold.
#ifndef SIM_FABRIC_PROFILE_FIELD_H_
#define SIM_FABRIC_PROFILE_FIELD_H_

#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "fisim/profile.h"
#include "sim/fabric/profile/names.h"

namespace fisim::profile {

// A value as a profile file has it. Every field also reads a string, which is
// what a command line gives.
using Words = std::vector<std::string>;
using Value = std::variant<bool, int64_t, std::string, Words>;

struct Field {
  absl::string_view name;  // "tx_size", "quirks.source_always_zero".
  absl::string_view help;
  std::function<Value(const Profile&)> get;
  // Changes nothing if the value is impossible.
  std::function<absl::Status(const Value&, Profile&)> set;
};

// For people: "true", "64", "FI_MSG | FI_RMA".
std::string ToText(const Value& value);

absl::StatusOr<bool> ReadBool(const Value& value);
absl::StatusOr<std::string> ReadText(const Value& value);

// SIZE_MAX is "unlimited"; the rest of what TOML cannot hold is hexadecimal.
Value WriteNumber(uint64_t number);
absl::StatusOr<uint64_t> ReadNumber(const Value& value, uint64_t least,
                                    uint64_t most);

// A string is split at '|' and at white space.
absl::StatusOr<Words> ReadWords(const Value& value);

// One of `names`. With `numbers`, a value that has no name is allowed too.
absl::StatusOr<uint64_t> ReadName(const Value& value, Names names,
                                  bool numbers = false);

// A list of `names`, of which only the bits of `allowed` can be simulated.
// If each starts with '+' or '-', the list edits `current`.
absl::StatusOr<uint64_t> ReadBits(const Value& value, Names names,
                                  uint64_t allowed, uint64_t current);

}  // namespace fisim::profile

#endif  // SIM_FABRIC_PROFILE_FIELD_H_
