#include "sim/api/eq.h"

#include "sim/api/call_scope.h"
#include "sim/api/error_text.h"

namespace fisim::api {
namespace {

[[gnu::always_inline]] inline ssize_t ReadEvent(Call call, fid_eq* handle,
                                                uint32_t* event, void* buffer,
                                                size_t bytes,
                                                std::optional<int> timeout_ms,
                                                uint64_t flags) {
  auto& eq = Self<Eq>(handle);
  return Invoke({call, eq, EventArguments{event, buffer, bytes}, flags},
                [&]() -> ssize_t {
                  if (event == nullptr || (buffer == nullptr && bytes != 0)) {
                    return -FI_EINVAL;
                  }
                  return eq.Read(*event, buffer, bytes, timeout_ms, flags);
                });
}

ssize_t Read(fid_eq* handle, uint32_t* event, void* buffer, size_t bytes,
             uint64_t flags) {
  return ReadEvent(Call::kEqRead, handle, event, buffer, bytes, std::nullopt,
                   flags);
}

ssize_t WaitAndRead(fid_eq* handle, uint32_t* event, void* buffer, size_t bytes,
                    int timeout_ms, uint64_t flags) {
  return ReadEvent(Call::kEqSread, handle, event, buffer, bytes, timeout_ms,
                   flags);
}

ssize_t ReadError(fid_eq* handle, fi_eq_err_entry* entry, uint64_t flags) {
  auto& eq = Self<Eq>(handle);
  return Invoke({Call::kEqReaderr, eq, entry, flags}, [&] {
    return entry != nullptr ? eq.ReadError(*entry, flags) : -FI_EINVAL;
  });
}

ssize_t Write(fid_eq* handle, uint32_t event, const void* buffer, size_t bytes,
              uint64_t flags) {
  auto& eq = Self<Eq>(handle);
  return Invoke(
      {Call::kEqWrite, eq, EventArguments{&event, buffer, bytes}, flags}, [&] {
        return buffer != nullptr || bytes == 0
                   ? eq.Write(event, buffer, bytes, flags)
                   : -FI_EINVAL;
      });
}

fi_ops_eq eq_ops = {sizeof(fi_ops_eq), Read,
                    ReadError,         Write,
                    WaitAndRead,       ErrorText<Eq, Call::kEqReaderr>};

}  // namespace

Eq::Eq(Fabric& fabric, const fi_eq_attr& attr)
    : Waitable(fabric, kClass, FI_CLASS_EQ, attr.wait_obj, attr.wait_set),
      flags_(attr.flags) {
  handle_.eq.ops = &eq_ops;
}

}  // namespace fisim::api
