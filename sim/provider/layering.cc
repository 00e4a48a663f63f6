#include "sim/provider/layering.h"

#include <cstdlib>
#include <cstring>

#include "absl/strings/match.h"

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
  // OFI_CORE_PROV_ONLY marks every query of a utility provider. Only that of
  // ofi_get_core_info_fabric, in util_attr.c, says nothing of endpoints.
  constexpr uint64_t kCoreProvidersOnly = uint64_t{1} << 59;
  return (request.flags & kCoreProvidersOnly) != 0 &&
         request.hints != nullptr && request.hints->ep_attr == nullptr;
}

}  // namespace fisim::provider
