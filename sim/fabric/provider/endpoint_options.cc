// fi_getopt and fi_setopt.

#include <algorithm>
#include <cstring>
#include <utility>

#include "sim/api/abi.h"
#include "sim/fabric/provider/endpoint.h"

namespace fisim::provider {

int Endpoint::GetOption(int level, int option, void* value, size_t& bytes) {
  if (level != FI_OPT_ENDPOINT) return -FI_ENOPROTOOPT;
  const Endpoint& endpoint = real();
  size_t answer = 0;
  switch (option) {
    case FI_OPT_MIN_MULTI_RECV:
      answer = endpoint.context_ != nullptr
                   ? endpoint.context_->rx->min_multi_recv
                   : min_multi_recv_;
      break;
    case FI_OPT_CM_DATA_SIZE:
      if (attributes().ep.type != FI_EP_MSG) return -FI_ENOPROTOOPT;
      answer = backend_.profile.cm_data_size;
      break;
    case api::kOptMaxMsgSize:
    case api::kOptMaxTaggedSize:
    case api::kOptMaxRmaSize:
      answer = attributes().ep.max_msg_size;
      break;
    case api::kOptMaxAtomicSize:
      answer = std::min(attributes().ep.max_msg_size,
                        backend_.profile.max_atomic_size);
      break;
    case api::kOptInjectMsgSize:
    case api::kOptInjectTaggedSize:
    case api::kOptInjectRmaSize:
    case api::kOptInjectAtomicSize:
      answer = attributes().tx.inject_size;
      break;
    default:
      return -FI_ENOPROTOOPT;
  }
  if (std::exchange(bytes, sizeof(answer)) < sizeof(answer))
    return -FI_ETOOSMALL;
  std::memcpy(value, &answer, sizeof(answer));
  return 0;
}

int Endpoint::SetOption(int level, int option, const void* value,
                        size_t bytes) {
  if (level != FI_OPT_ENDPOINT || option != FI_OPT_MIN_MULTI_RECV)
    return -FI_ENOPROTOOPT;
  if (bytes != sizeof(size_t)) return -FI_EINVAL;
  Endpoint& endpoint = real();
  std::memcpy(&endpoint.min_multi_recv_, value, bytes);
  if (endpoint.context_ != nullptr)
    endpoint.context_->rx->min_multi_recv = endpoint.min_multi_recv_;
  if (endpoint.role() == api::Role::kScalable) {
    for (Endpoint* member : endpoint.members_)
      member->SetOption(level, option, value, bytes);
  }
  return 0;
}

}  // namespace fisim::provider
