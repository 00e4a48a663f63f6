// fi_eq(3).
#ifndef SIM_API_EQ_H_
#define SIM_API_EQ_H_

#include <rdma/fi_eq.h>

#include <cstddef>
#include <cstdint>
#include <optional>

#include "sim/api/fabric.h"

namespace fisim::api {

class Eq : public Waitable {
 public:
  static constexpr Class kClass = Class::kEq;

  uint64_t flags() const { return flags_; }

  // With a timeout it is fi_eq_sread.
  virtual ssize_t Read(uint32_t& event, void* buffer, size_t bytes,
                       std::optional<int> timeout_ms, uint64_t flags) = 0;
  virtual ssize_t ReadError(fi_eq_err_entry& entry, uint64_t flags) = 0;
  virtual ssize_t Write(uint32_t event, const void* buffer, size_t bytes,
                        uint64_t flags) = 0;
  virtual const char* ErrorText(int provider_errno, const void* data,
                                char* buffer, size_t bytes) = 0;

 protected:
  Eq(Fabric& fabric, const fi_eq_attr& attr);

 private:
  uint64_t flags_;
};

// The fi_info::handle of an FI_CONNREQ event. It is closed once it has been
// rejected, or an endpoint has been opened from it.
class ConnectionRequest : public Object {
 public:
  static constexpr Class kClass = Class::kConnectionRequest;

 protected:
  // It holds nothing, since an unanswered request stops no fi_close.
  ConnectionRequest(Layer& layer, uint32_t api_version)
      : Object(layer, api_version, kClass, FI_CLASS_CONNREQ) {}
};

}  // namespace fisim::api

#endif  // SIM_API_EQ_H_
