#include "sim/fabric/profile/probe/probe.h"

#include <cstring>
#include <optional>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "sim/fabric/profile/bits.h"
#include "sim/fabric/profile/probe/isolate.h"
#include "sim/fabric/profile/probe/pair.h"

namespace fisim::probe {
namespace {

std::string ListInfos(const Target& target) {
  const InfoPtr hints(fi_allocinfo());
  hints->mode = ~uint64_t{0};
  hints->domain_attr->mr_mode = ~(profile::kMrBasic | profile::kMrScalable);
  hints->fabric_attr->prov_name = strdup(target.provider.c_str());
  fi_info* found = nullptr;
  fi_getinfo(kApiVersion, nullptr, nullptr, 0, hints.get(), &found);
  const InfoPtr list(found);

  std::vector<const fi_info*> infos;
  const char* chosen = nullptr;
  for (const fi_info* info = found; info != nullptr; info = info->next) {
    if (!target.domain.empty() && target.domain != info->domain_attr->name) {
      continue;
    }
    infos.push_back(info);
    const char* name = info->fabric_attr->prov_name;
    if (info->ep_attr->type == FI_EP_RDM &&
        (chosen == nullptr || absl::EqualsIgnoreCase(target.provider, name))) {
      chosen = name;
    }
  }
  std::string text;
  for (const fi_info* info : infos) {
    if (chosen && std::strcmp(chosen, info->fabric_attr->prov_name) == 0) {
      text += fi_tostr(info, FI_TYPE_INFO);
    }
  }
  return text;
}

}  // namespace

std::span<const Probe> AllProbes() {
  static const auto* const kProbes = [] {
    auto* probes = new std::vector<Probe>;
    for (const std::span<const Probe> group :
         {OfferProbes(), MessageProbes(), QueueProbes(), MemoryProbes(),
          AtomicProbes(), PeerProbes()}) {
      probes->insert(probes->end(), group.begin(), group.end());
    }
    return probes;
  }();
  return *kProbes;
}

Observation Observe(const Probe& probe, const Target& target) {
  Child child([&](const Link& link) {
    Observation observation;
    try {
      observation = probe.run(target);
    } catch (const Abandoned& abandoned) {
      observation.seen = abandoned.why;
    }
    link.Send(observation.seen);
    link.Send(observation.assignments);
  });
  const std::optional<std::string> seen = child.link().Receive(target.timeout);
  if (!seen) return {child.Stop()};
  return {*seen, child.link().Receive(target.timeout).value_or("")};
}

absl::StatusOr<std::string> Describe(const Target& target) {
  Child child([&](const Link& link) { link.Send(ListInfos(target)); });
  const std::optional<std::string> text = child.link().Receive(target.timeout);
  if (!text) return absl::InternalError("fi_getinfo " + child.Stop());
  if (text->empty()) {
    return absl::NotFoundError(absl::StrCat(
        "libfabric has no FI_EP_RDM endpoint of provider \"", target.provider,
        target.domain.empty() ? "" : "\" in domain \"", target.domain,
        "\"; `fi_info -t FI_EP_RDM` lists those that it has"));
  }
  return *text;
}

}  // namespace fisim::probe
