#include "sim/watch/hook/eq.h"

#include "sim/watch/hook/endpoint.h"

namespace fisim::hook {

api::Object* Eq::Translate(fid_t& subject) {
  const auto proxy = relay().proxies().find(subject);
  if (proxy == relay().proxies().end()) return nullptr;
  subject = proxy->second->fid();
  return proxy->second;
}

ssize_t Eq::Read(uint32_t& event, void* buffer, size_t bytes,
                 std::optional<int> timeout_ms, uint64_t flags) {
  const auto wait = [&] {
    return fi_eq_sread(real(), &event, buffer, bytes, *timeout_ms, flags);
  };
  const ssize_t result = timeout_ms
                             ? Blocking(wait)
                             : fi_eq_read(real(), &event, buffer, bytes, flags);
  if (result < static_cast<ssize_t>(sizeof(fid_t)) || event < FI_CONNREQ ||
      event > FI_JOIN_COMPLETE) {
    return result;
  }
  api::Object* subject = Translate(*static_cast<fid_t*>(buffer));
  if (auto* proxy = dynamic_cast<AnyProxy*>(subject)) proxy->Refresh();
  if (auto* endpoint = dynamic_cast<Endpoint*>(subject)) {
    if (event == FI_CONNECTED) {
      endpoint->set_connection(api::Connection::kConnected);
    } else if (event == FI_SHUTDOWN) {
      endpoint->set_connection(api::Connection::kEnded);
    }
  }
  return result;
}

ssize_t Eq::ReadError(fi_eq_err_entry& entry, uint64_t flags) {
  const ssize_t result = fi_eq_readerr(real(), &entry, flags);
  if (result > 0) Translate(entry.fid);
  return result;
}

}  // namespace fisim::hook
