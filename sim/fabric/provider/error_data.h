// The err_data of a CQ's or EQ's error entry: fi_cq(3), err_data_size.
#ifndef SIM_FABRIC_PROVIDER_ERROR_DATA_H_
#define SIM_FABRIC_PROVIDER_ERROR_DATA_H_

#include <rdma/fabric.h>

#include <algorithm>
#include <cstdint>
#include <string>

#include "sim/api/guard.h"

namespace fisim::provider {

// Copies `data` to the entry's own buffer if it has one that can be written,
// and else lends it from `lent`, until the next error is read.
template <typename Entry>
void GiveErrorData(const std::string& data, uint32_t api_version,
                   std::string& lent, Entry& entry) {
  // An older entry ends before err_data_size.
  const bool sized = api_version >= FI_VERSION(1, 5);
  if (sized && entry.err_data_size != 0 && entry.err_data != nullptr &&
      entry.err_data != lent.data()) {
    entry.err_data_size = std::min(entry.err_data_size, data.size());
    if (api::TryMove(entry.err_data, data.data(), entry.err_data_size)) return;
  }
  lent.assign(data);
  entry.err_data = lent.empty() ? nullptr : lent.data();
  if (sized) entry.err_data_size = lent.size();
}

}  // namespace fisim::provider

#endif  // SIM_FABRIC_PROVIDER_ERROR_DATA_H_
