#include "shim/provider.h"

#include <rdma/fabric.h>

#include <cstdlib>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "fisim/profile.h"
#include "fisim/rank.h"
#include "shim/edge.h"
#include "sim/run/simulation.h"

namespace fisim::shim {
namespace {

absl::Status Load(const Settings& settings, bool one_host) {
  const std::string name = ProviderName(settings);
  Simulation::MakeLoadable();
  if (Edge::Wanted(settings)) {
    if (absl::Status found = Edge::MakeLoadable(); !found.ok()) return found;
  }
  // So that code which names no provider in its hints gets this one too.
  setenv("FI_PROVIDER", name.c_str(), /*replace=*/1);
  if (one_host && settings.real_domain.empty()) {
    for (const char* variable :
         {"FI_TCP_IFACE", "FI_NET_IFACE", "FI_UDP_IFACE", "FI_SOCKETS_IFACE"}) {
      setenv(variable, "lo", /*replace=*/0);
    }
  }

  const InfoPtr hints(fi_allocinfo());
  hints->mode = ~uint64_t{0};
  hints->domain_attr->mr_mode = ~3;  // All but the two modes of API 1.4.
  hints->fabric_attr->prov_name = strdup(name.c_str());
  if (!settings.real_domain.empty()) {
    hints->domain_attr->name = strdup(settings.real_domain.c_str());
  }
  // Outside a case, a full query would make the simulator join a job.
  const bool simulated = settings.real_provider.empty();
  fi_info* offers = nullptr;
  fi_getinfo(kApiVersion, nullptr, nullptr, simulated ? FI_PROV_ATTR_ONLY : 0,
             hints.get(), &offers);
  if (InfoPtr(offers) != nullptr) return absl::OkStatus();
  return absl::NotFoundError(absl::StrCat(
      "libfabric has no provider \"", name, "\"",
      settings.real_domain.empty()
          ? ""
          : absl::StrCat(" with the domain \"", settings.real_domain, "\""),
      " on this machine; `fi_info` lists what it has"));
}

}  // namespace

const absl::StatusOr<Settings>& ProcessSettings() {
  static const auto* const settings = new auto(SettingsFromEnvironment());
  return *settings;
}

std::string ProviderName(const Settings& settings) {
  if (!settings.real_provider.empty()) return settings.real_provider;
  if (settings.as.empty()) return "sim";
  // A profile may model one mode of a provider, as efa-direct does.
  static const auto* const real = new auto(LoadProfile(settings.as));
  return real->ok() ? (*real)->provider : settings.as;
}

const absl::Status& LoadProvider(const Settings& settings, bool one_host) {
  static const auto* const status = new auto(Load(settings, one_host));
  return *status;
}

}  // namespace fisim::shim
