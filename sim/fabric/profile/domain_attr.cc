#include "sim/fabric/profile/domain_attr.h"

#include <algorithm>
#include <cstring>

namespace fisim::profile {
namespace {

constexpr size_t kOlderSize =
    offsetof(fi_domain_attr, tclass) + alignof(NewerDomainFields);

size_t NewerSize(uint32_t version) {
  if (version >= FI_VERSION(2, 5)) return sizeof(NewerDomainFields);
  if (version >= FI_VERSION(2, 0)) {
    return offsetof(NewerDomainFields, max_cntr_value);
  }
  return version >= FI_VERSION(1, 20) ? sizeof(size_t) : 0;
}

}  // namespace

NewerDomainFields ReadNewerFields(const fi_domain_attr& hints,
                                  uint32_t version) {
  NewerDomainFields newer{};
  std::memcpy(&newer, reinterpret_cast<const char*>(&hints) + kOlderSize,
              NewerSize(std::min(version, fi_version())));
  return newer;
}

void CopyDomainAttr(const fi_domain_attr& from, fi_domain_attr& to) {
  constexpr NewerDomainFields kNewer = {.max_cntr_value = UINT64_MAX,
                                        .max_err_cntr_value = UINT64_MAX};
  auto* bytes = reinterpret_cast<char*>(&to);
  std::memcpy(bytes, &from, kOlderSize);
  std::memcpy(bytes + kOlderSize, &kNewer, NewerSize(fi_version()));
}

}  // namespace fisim::profile
