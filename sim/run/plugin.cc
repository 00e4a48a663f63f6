// What libfabric calls: fi_provider(3).

#include "sim/run/plugin.h"

#include <pthread.h>
#include <rdma/providers/fi_prov.h>

#include <atomic>
#include <mutex>

#include "absl/strings/str_format.h"
#include "sim/provider/layering.h"
#include "sim/run/settings.h"

namespace fisim::run {
namespace {

std::atomic<Run*> private_run;
std::mutex shared_mutex;
absl::StatusOr<std::unique_ptr<Run>>* shared_run;

absl::StatusOr<std::unique_ptr<Run>> JoinJob() {
  const absl::StatusOr<Settings> settings = SettingsFromEnvironment();
  if (!settings.ok()) return settings.status();
  absl::StatusOr<Profile> profile = LoadProfile(settings->profile);
  if (!profile.ok()) return profile.status();
  if (!settings->set.empty()) {
    if (absl::Status set = OverrideProfile(settings->set, *profile); !set.ok())
      return set;
  }
  return Run::Create(*settings, *profile, nullptr, /*shared=*/true);
}

// Null if the settings are wrong, which is said once.
Run* CurrentRun() {
  if (Run* run = private_run.load()) return run;
  const std::lock_guard hold(shared_mutex);
  if (shared_run == nullptr) {
    shared_run = new absl::StatusOr(JoinJob());
    if (!shared_run->ok())
      absl::FPrintF(stderr, "fi_sim: error: %s\n",
                    shared_run->status().message());
  }
  return shared_run->ok() ? (*shared_run)->get() : nullptr;
}

int GetInfo(uint32_t version, const char* node, const char* service,
            uint64_t flags, const fi_info* hints, fi_info** infos) {
  Run* run = CurrentRun();
  if (run == nullptr) return -FI_EINVAL;
  const std::lock_guard hold(run->backend());
  *infos = run->backend().GetInfo({version, node, service, flags, hints}).infos;
  return *infos != nullptr ? 0 : -FI_ENODATA;
}

int OpenFabric(fi_fabric_attr* attr, fid_fabric** fabric, void* context) {
  Run* run = CurrentRun();
  if (run == nullptr) return -FI_EINVAL;
  const std::lock_guard hold(run->backend());
  *fabric = run->backend().OpenFabric(*attr, context);
  return 0;
}

// Other threads may still be calling, so the run's memory stays.
void CleanUp() {
  if (shared_run != nullptr && shared_run->ok())
    (**shared_run)->backend().Leave();
}

// A child of fork joins the job by itself, and leaves its parent's run alone.
void ForgetParent() { shared_run = nullptr; }

fi_provider provider = {.version = FI_VERSION(1, 0),
                        .fi_version = FI_VERSION(2, 6),
                        .name = "sim",
                        .getinfo = GetInfo,
                        .fabric = OpenFabric,
                        .cleanup = CleanUp};

}  // namespace

void SetPrivateRun(Run* run) { private_run = run; }

extern "C" FI_EXT_INI {
  DefineParameters(&provider);
  ::fisim::provider::PreferOwnEndpoints(provider);
  pthread_atfork(nullptr, nullptr, ForgetParent);
  return &provider;
}

}  // namespace fisim::run
