#include "sim/provider/layering.h"

#include <cstdlib>
#include <cstring>

#include "absl/strings/match.h"

namespace fisim::provider {
namespace {

// What libfabric's core keeps in fi_provider::context: ofi_prov_context, in its
// include/ofi.h. The core sets `disable_layering` for a fixed list of names,
// and never clears it.
struct CoreNotes {
  int type;
  bool disable_logging;
  bool disable_layering;
};

}  // namespace

void PreferOwnEndpoints(fi_provider& provider) {
  // The core filters by FI_PROVIDER only after it has layered, or has not.
  const char* wanted = std::getenv("FI_PROVIDER");
  if (wanted != nullptr && wanted[0] != '^' &&
      absl::StrContains(wanted, "ofi_"))
    return;
  const CoreNotes notes{.disable_layering = true};
  std::memcpy(&provider.context, &notes, sizeof(notes));
}

}  // namespace fisim::provider
