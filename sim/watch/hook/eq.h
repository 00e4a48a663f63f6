// The relay's event queues, whose events must name our objects.
#ifndef SIM_WATCH_HOOK_EQ_H_
#define SIM_WATCH_HOOK_EQ_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "sim/api/eq.h"
#include "sim/watch/hook/proxy.h"

namespace fisim::hook {

class Eq final : public Proxy<api::Eq, fid_eq> {
 public:
  using Proxy::Proxy;

  ssize_t Read(uint32_t& event, void* buffer, size_t bytes,
               std::optional<int> timeout_ms, uint64_t flags) override;
  ssize_t ReadError(fi_eq_err_entry& entry, uint64_t flags) override;
  ssize_t Write(uint32_t event, const void* buffer, size_t bytes,
                uint64_t flags) override {
    return fi_eq_write(real(), event, buffer, bytes, flags);
  }
  const char* ErrorText(int provider_errno, const void* data, char* buffer,
                        size_t bytes) override {
    return fi_eq_strerror(real(), provider_errno, data, buffer, bytes);
  }

 private:
  // Puts our object in the place of a real one, and returns it if there is one.
  api::Object* Translate(fid_t& subject);
};

}  // namespace fisim::hook

#endif  // SIM_WATCH_HOOK_EQ_H_
