#include "sim/fabric/profile/probe/measure.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "fisim/profile.h"
#include "sim/fabric/profile/file.h"
#include "sim/fabric/profile/import.h"

namespace fisim::probe {

absl::StatusOr<std::string> Measure(
    Target target, std::span<const Probe> probes,
    absl::FunctionRef<void(absl::string_view, absl::string_view)> report) {
  const absl::StatusOr<std::string> text = Describe(target);
  if (!text.ok()) return text.status();
  absl::StatusOr<profile::Imported> imported = profile::Import(*text);
  if (!imported.ok()) return imported.status();
  target.provider = imported->provider;

  Profile& profile = imported->profile;
  profile::Observations observations;
  for (const Probe& probe : probes) {
    const Observation observation = Observe(probe, target);
    report(probe.name, observation.seen);
    observations.emplace_back(probe.name, observation.seen);
    if (!OverrideProfile(observation.assignments, profile).ok()) {
      imported->notes.push_back(absl::StrCat(
          "no profile can do what ", probe.name, " saw: ", observation.seen));
    }
  }
  profile.name = absl::StrReplaceAll(profile.name, {{"imported-", "probed-"}});
  profile.summary = absl::StrCat(
      target.provider, " as probed, and otherwise as ", imported->base.name);
  profile.evidence = Evidence::kMeasured;
  return absl::StrCat(profile::WriteImported(*imported), "\n",
                      profile::WriteObservations(observations));
}

}  // namespace fisim::probe
