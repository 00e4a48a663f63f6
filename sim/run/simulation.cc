#include "sim/run/simulation.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <utility>

#include "absl/strings/str_format.h"
#include "sim/run/plugin.h"
#include "sim/run/run.h"
#include "sim/trace/format.h"

namespace fisim {
namespace run {
namespace {

class PrivateSimulation final : public Simulation {
 public:
  explicit PrivateSimulation(std::unique_ptr<Run> run)
      : run_(std::move(run)), backend_(run_->backend()) {
    SetPrivateRun(run_.get());
  }
  ~PrivateSimulation() override { SetPrivateRun(nullptr); }

  RankId AddRank(absl::string_view name, absl::string_view host) override {
    const std::lock_guard hold(backend_);
    return backend_.AddRank(name, host).id;
  }
  absl::Status Inject(absl::string_view script) override {
    const std::lock_guard hold(backend_);
    return backend_.Inject(script);
  }
  std::vector<choice::RuleReport> FaultRules() override {
    const std::lock_guard hold(backend_);
    return backend_.faults.Report();
  }
  std::vector<choice::RankEvent> TakeRankEvents() override {
    const std::lock_guard hold(backend_);
    return backend_.TakeRankEvents();
  }
  absl::Duration Step() override {
    const std::lock_guard hold(backend_);
    return backend_.Step();
  }
  choice::ActorId Actor(absl::string_view name) override {
    const std::lock_guard hold(backend_);
    return backend_.chooser.Actor(name);
  }
  uint32_t Choose(const choice::Point& point, uint32_t n) override {
    const std::lock_guard hold(backend_);
    return backend_.Choose(point, n);
  }
  std::string HangReport() override {
    const std::lock_guard hold(backend_);
    std::string report;
    for (const api::EndpointState& endpoint :
         backend_.TakeSnapshot().endpoints) {
      for (const api::PendingOperation& pending : endpoint.pending) {
        absl::StrAppendFormat(&report, "  pending %s %s, %d bytes, tag %#x\n",
                              endpoint.name, api::Name(pending.call),
                              pending.bytes, pending.tag);
      }
    }
    return report;
  }
  std::string Trace() override {
    const std::lock_guard hold(backend_);
    return trace::FormatEvents(backend_, backend_.recorder().Recent());
  }

 private:
  std::unique_ptr<Run> run_;
  provider::Backend& backend_;
};

}  // namespace
}  // namespace run

void Simulation::MakeLoadable() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&run::SetPrivateRun), &library);
  std::string path =
      std::filesystem::canonical(library.dli_fname).parent_path();
  if (const char* others = std::getenv("FI_PROVIDER_PATH"))
    path = path + ":" + others;
  setenv("FI_PROVIDER_PATH", path.c_str(), 1);
}

absl::StatusOr<std::unique_ptr<Simulation>> Simulation::Create(
    const Settings& settings, const Profile& profile, Runtime* runtime) {
  auto created = run::Run::Create(settings, profile, runtime, /*shared=*/false);
  if (!created.ok()) return created.status();
  return std::make_unique<run::PrivateSimulation>(*std::move(created));
}

}  // namespace fisim
