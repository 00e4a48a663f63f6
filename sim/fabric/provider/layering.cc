#include "sim/fabric/provider/layering.h"

#include <cstdlib>
#include <cstring>

#include "absl/strings/match.h"
#include "sim/api/abi.h"

namespace fisim::provider {
namespace {

// What libfabric's core keeps in fi_provider::context: ofi_prov_context, in its
// include/ofi.h. The core sets `disable_layering` for a fixed list of names,
// and never clears it. Its flags were ints before release 1.17.
template <typename Flag>
struct CoreNotes {
  int type;
  Flag disable_logging;
  Flag disable_layering;
};

template <typename Flag>
void DisableLayering(fi_provider& provider) {
  const CoreNotes<Flag> notes{.disable_layering = true};
  std::memcpy(&provider.context, &notes, sizeof(notes));
}

bool IsOfUtility(const profile::Request& request) {
  constexpr uint64_t kCoreProvidersOnly = uint64_t{1} << 59;  // In ofi.h.
  return (request.flags & kCoreProvidersOnly) != 0;
}

}  // namespace

void PreferOwnEndpoints(fi_provider& provider) {
  // The core filters by FI_PROVIDER only after it has layered, or has not.
  const char* wanted = std::getenv("FI_PROVIDER");
  if (wanted != nullptr && wanted[0] != '^' &&
      absl::StrContains(wanted, "ofi_"))
    return;
  if (fi_version() < FI_VERSION(1, 17)) {
    DisableLayering<int>(provider);
  } else {
    DisableLayering<bool>(provider);
  }
}

bool OpensUtilityFabric(const profile::Request& request) {
  // Only ofi_get_core_info_fabric, in util_attr.c, says nothing of endpoints.
  return IsOfUtility(request) && request.hints != nullptr &&
         request.hints->ep_attr == nullptr;
}

void OrderCompletionsForUtility(const profile::Request& request,
                                fi_info* infos) {
  if (!IsOfUtility(request)) return;
  for (fi_info* info = infos; info != nullptr; info = info->next) {
    if (info->ep_attr->type == FI_EP_MSG)
      info->tx_attr->comp_order |= api::kOrderStrict;
  }
}

}  // namespace fisim::provider
