#include "sim/trace/error_name.h"

#include <rdma/fi_errno.h>

#include <cstring>
#include <iterator>

#include "absl/strings/str_cat.h"

namespace fisim::trace {

std::string ErrorName(int error) {
  // libfabric's own codes follow the system's, and only ever gain new ones.
  static constexpr const char* kOwn[] = {
      "EOTHER",    "ETOOSMALL", "EOPBADSTATE", "EAVAIL",
      "EBADFLAGS", "ENOEQ",     "EDOMAIN",     "ENOCQ",
      "ECRC",      "ETRUNC",    "ENOKEY",      "ENOAV",
      "EOVERRUN",  "ENORX",     "ENOMR",       "EFIREWALLADDR"};
  const auto own = static_cast<size_t>(error - FI_ERRNO_OFFSET);
  const char* name = own < std::size(kOwn) ? kOwn[own] : strerrorname_np(error);
  return name != nullptr ? absl::StrCat("FI_", name)
                         : absl::StrCat("error ", error);
}

}  // namespace fisim::trace
