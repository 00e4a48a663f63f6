// The one definition of each setting, from which its variable, its flag and its
// libfabric parameter come.
#ifndef SIM_RUN_SETTINGS_H_
#define SIM_RUN_SETTINGS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <variant>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "fisim/settings.h"

struct fi_provider;

namespace fisim::run {

enum class Scope : uint8_t {
  kRun,      // A flag of `fi_sim run`, which passes it on to its processes.
  kSearch,   // A flag that `fi_sim run` acts on itself, as the test kit does.
  kProcess,  // A variable only.
};

struct Setting {
  const char* name;  // "self_check".
  Scope scope;
  std::variant<bool Settings::*, std::string Settings::*,
               std::optional<uint64_t> Settings::*,
               std::optional<absl::Duration> Settings::*, Shard Settings::*>
      field;
  const char* help;

  std::string Variable() const;  // "FI_SIM_SELF_CHECK".
  std::string Flag() const;      // "self-check".
  bool IsSwitch() const {
    return std::holds_alternative<bool Settings::*>(field);
  }

  absl::Status Parse(absl::string_view text, Settings& settings) const;
  // What Parse reads back; empty if the setting has no value.
  std::string Format(const Settings& settings) const;
};

std::span<const Setting> AllSettings();

// Settings as text, by name.
using SettingTexts = std::map<std::string, std::string>;

// As SettingsFromEnvironment, but `flags` outrank the variables.
absl::StatusOr<Settings> SettingsFromFlags(const SettingTexts& flags);

// Makes `fi_info -e` list the settings.
void DefineParameters(fi_provider* provider);

}  // namespace fisim::run

#endif  // SIM_RUN_SETTINGS_H_
