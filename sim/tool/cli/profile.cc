// fi_sim profile: lists, shows, compares, imports and probes profiles.

#include "fisim/profile.h"

#include <iostream>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "sim/fabric/profile/compare.h"
#include "sim/fabric/profile/fields.h"
#include "sim/fabric/profile/file.h"
#include "sim/fabric/profile/import.h"
#include "sim/fabric/profile/load.h"
#include "sim/fabric/profile/probe/measure.h"
#include "sim/tool/cli/command.h"
#include "sim/tool/cli/subcommands.h"
#include "sim/util/text.h"

namespace fisim::cli {
namespace {

int Print(const absl::StatusOr<std::string>& text) {
  if (!text.ok()) return Usage(text.status().message());
  if (std::cout << *text << std::flush) return kSuccess;
  return Usage("cannot write to standard output");
}

void AddList(Command& parent) {
  parent.Subcommand("list", "Lists the built-in profiles").OnRun([] {
    constexpr absl::string_view kRow = "%-10s  %-7s  %-8s  %s\n";
    std::string table =
        absl::StrFormat(kRow, "NAME", "RELEASE", "EVIDENCE", "SUMMARY");
    const profile::Field& evidence = **profile::FindField("evidence");
    for (const std::string& name : BuiltInProfiles()) {
      const Profile profile = *LoadProfile(name);
      absl::StrAppendFormat(
          &table, kRow, name, profile.release.empty() ? "-" : profile.release,
          profile::ToText(evidence.get(profile)), profile.summary);
    }
    return Print(table);
  });
}

void AddShow(Command& parent) {
  Command& command = parent.Subcommand(
      "show", "Prints every field of a profile, as a profile file");
  const std::string& name =
      command.Required("PROFILE", "A built-in profile's name, or a file");
  const std::vector<std::string>& set =
      command.List("--set", "Changes a field: KEY=VALUE");
  command.OnRun([&]() -> int {
    absl::StatusOr<Profile> profile = LoadProfile(name);
    const absl::Status status =
        profile.ok() ? OverrideProfile(absl::StrJoin(set, ","), *profile)
                     : profile.status();
    if (!status.ok()) return Usage(status.message());
    return Print(profile::WriteProfile(*profile));
  });
}

void AddCompare(Command& parent) {
  Command& command = parent.Subcommand(
      "compare", "Prints the fields in which profiles differ");
  const std::vector<std::string>& names =
      command.List("PROFILE", "Two or more built-in profiles or files");
  command.OnRun([&]() -> int {
    if (names.size() < 2) return Usage("name two or more profiles to compare");
    std::vector<Profile> profiles;
    for (const std::string& name : names) {
      absl::StatusOr<Profile> profile = LoadProfile(name);
      if (!profile.ok()) return Usage(profile.status().message());
      profiles.push_back(*std::move(profile));
      profiles.back().name = name;
    }
    return Print(profile::Compare(profiles));
  });
}

void AddImport(Command& parent) {
  Command& command = parent.Subcommand(
      "import", "Prints a profile made from the output of `fi_info -v`");
  const auto& file = command.Optional("FILE", "By default, standard input");
  const auto& provider = command.Optional(
      "--provider", "Whose entries to use; by default, the first entry's");
  const auto& fabric =
      command.Optional("--fabric", "Uses only the entries of this fabric");
  const auto& base = command.Optional(
      "--extends",
      "The profile that gives the behaviours; by default, the provider's");
  command.OnRun([&]() -> int {
    const absl::StatusOr<std::string> text =
        profile::ReadTextFile(file.value_or("-") == "-" ? "/dev/stdin" : *file);
    if (!text.ok()) return Usage(text.status().message());
    const absl::StatusOr<profile::Imported> imported = profile::Import(
        *text, {provider.value_or(""), fabric.value_or(""), base.value_or("")});
    if (!imported.ok()) return Usage(imported.status().message());
    return Print(profile::WriteImported(*imported));
  });
}

bool ReadDuration(const std::optional<std::string>& text,
                  absl::Duration& duration) {
  if (!text) return true;
  duration = util::ParseSpan(*text).value_or(absl::InfiniteDuration());
  return duration <= absl::Hours(1);
}

void AddProbe(Command& parent) {
  Command& command = parent.Subcommand(
      "probe", "Prints a profile made by trying things on a provider");
  const std::string& provider =
      command.Required("PROVIDER", "As fi_info names it: \"verbs;ofi_rxm\"");
  const auto& domain =
      command.Optional("--domain", "By default, the provider's first");
  const auto& patience = command.Optional(
      "--patience", "How long nothing must happen to count as silence (500ms)");
  const auto& timeout = command.Optional(
      "--timeout", "How long one probe may take to count as a hang (30s)");
  command.OnRun([&]() -> int {
    probe::Target target = {provider, domain.value_or("")};
    if (!ReadDuration(patience, target.patience) ||
        !ReadDuration(timeout, target.timeout)) {
      return Usage(
          "--patience and --timeout take a span such as 200ms or 5s, up to 1h");
    }
    return Print(
        probe::Measure(target, probe::AllProbes(),
                       [](absl::string_view name, absl::string_view seen) {
                         std::cerr << absl::StrFormat("%-30s %s\n", name, seen);
                       }));
  });
}

}  // namespace

void AddProfile(Command& parent) {
  Command& command =
      parent.Subcommand("profile", "Works with profiles of providers");
  for (const auto add : {AddList, AddShow, AddCompare, AddImport, AddProbe}) {
    add(command);
  }
}

}  // namespace fisim::cli
