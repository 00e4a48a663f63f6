// One process's run: its profile, choices and faults, and the provider on them.
#ifndef SIM_RUN_RUN_H_
#define SIM_RUN_RUN_H_

#include <memory>

#include "absl/status/statusor.h"
#include "fisim/profile.h"
#include "fisim/settings.h"
#include "sim/choice/chooser.h"
#include "sim/choice/faults.h"
#include "sim/provider/backend.h"

namespace fisim::run {

class Run {
 public:
  // With `shared`, it joins the job that the settings name.
  static absl::StatusOr<std::unique_ptr<Run>> Create(const Settings& settings,
                                                     const Profile& profile,
                                                     Runtime* runtime,
                                                     bool shared);

  provider::Backend& backend() { return *backend_; }

 private:
  Run(const Settings& settings, Profile profile);

  Profile profile_;
  choice::Chooser chooser_;
  choice::Faults faults_;
  std::unique_ptr<provider::Backend> backend_;
};

}  // namespace fisim::run

#endif  // SIM_RUN_RUN_H_
