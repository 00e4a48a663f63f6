#include "sim/run/run.h"

#include <cerrno>
#include <cstdlib>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sim/profile/vary.h"

namespace fisim::run {
namespace {

std::string ProcessName(const Settings& settings, uint32_t order) {
  if (!settings.name.empty()) return settings.name;
  for (const char* variable : {"PMI_RANK", "PMIX_RANK", "SLURM_PROCID"}) {
    if (const char* rank = std::getenv(variable))
      return absl::StrCat("rank", rank);
  }
  return absl::StrCat(program_invocation_short_name, ".", order);
}

}  // namespace

Run::Run(const Settings& settings, Profile profile)
    : profile_(std::move(profile)), chooser_(settings.seed), faults_(chooser_) {
  profile::Vary(chooser_, profile_);
}

absl::StatusOr<std::unique_ptr<Run>> Run::Create(const Settings& settings,
                                                 const Profile& profile,
                                                 Runtime* runtime,
                                                 bool shared) {
  std::unique_ptr<Run> run(new Run(settings, profile));
  if (absl::Status loaded =
          run->faults_.Load(settings.faults, absl::ZeroDuration());
      !loaded.ok()) {
    return loaded;
  }
  provider::Backend::Options options{run->profile_, run->chooser_, run->faults_,
                                     runtime};
  if (shared) {
    absl::StatusOr<std::unique_ptr<wire::Job>> job =
        wire::Job::Join(settings.job);
    if (!job.ok()) return job.status();
    options.job = *std::move(job);
    options.name = ProcessName(settings, options.job->order());
    options.host = settings.host;
    options.job->SetName(options.name);
  }
  run->backend_ = std::make_unique<provider::Backend>(std::move(options));
  return run;
}

}  // namespace fisim::run
