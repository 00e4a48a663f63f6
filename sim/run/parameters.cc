#include <rdma/fabric.h>
#include <rdma/providers/fi_prov.h>

#include "sim/run/settings.h"

namespace fisim::run {

void DefineParameters(fi_provider* provider) {
  // The variables keep their names when the provider answers under another.
  static fi_provider under_own_name;
  under_own_name = *provider;
  under_own_name.name = "sim";
  for (const Setting& setting : AllSettings()) {
    fi_param_define(&under_own_name, setting.name,
                    setting.IsSwitch() ? FI_PARAM_BOOL : FI_PARAM_STRING, "%s",
                    setting.help);
  }
}

}  // namespace fisim::run
