// An endpoint's address and connection: fi_cm(3).

#include <cstdlib>
#include <cstring>
#include <utility>

#include "sim/fabric/provider/endpoint.h"

namespace fisim::provider {
namespace {

using api::Role;

// fi_freeinfo frees it.
void SetAddress(const std::string& bytes, void*& address, size_t& length) {
  std::free(address);
  address = std::malloc(bytes.size());
  length = address != nullptr ? bytes.size() : 0;
  if (address != nullptr) std::memcpy(address, bytes.data(), length);
}

}  // namespace

int Endpoint::TakeAddress() {
  if (handle_given_ == nullptr) return port_->Listen(source_);
  if (ConnectionRequest* request = ConnectionRequest::Behind(handle_given_)) {
    if (int error = port_->Listen({source_.ip, 0})) return error;
    request_ = request->request;
    accepted_port_ = source_.port;
    layer().Retire(*request);
    return 0;
  }
  // A passive endpoint hands its address on, and is good only for closing then.
  api::Object* object = Find(handle_given_);
  auto* passive =
      object != nullptr && !object->closed() ? object->As<Endpoint>() : nullptr;
  if (passive == nullptr || passive->role() != Role::kPassive)
    return -FI_EINVAL;
  passive->port_->Unlisten();
  return port_->Listen(passive->port_->address());
}

api::Connection Endpoint::connection() const {
  const engine::Port* port = real().port_;
  return port != nullptr ? port->connection.state : api::Connection::kNone;
}

int Endpoint::SetName(void* address, size_t bytes) {
  Endpoint& endpoint = real();
  if (endpoint.own_port_ == nullptr) return -FI_ENOSYS;
  if (endpoint.enabled()) return -FI_EOPBADSTATE;
  const uint32_t format = attributes().addr_format;
  if (format != FI_ADDR_STR && bytes < profile::AddressSize(format))
    return -FI_EINVAL;
  const std::optional<profile::Address> wanted =
      profile::DecodeAddress(address, format);
  return wanted ? endpoint.port_->Listen(*wanted) : -FI_EINVAL;
}

int Endpoint::GetName(void* address, size_t& bytes) {
  const engine::Port* port = real().port_;
  if (port == nullptr) return -FI_ENOSYS;
  profile::Address own = port->address();
  if (real().accepted_port_ != 0) own.port = real().accepted_port_;
  const std::string name =
      profile::EncodeAddress(own, attributes().addr_format);
  return CopyOut(name, address, bytes) ? 0 : -FI_ETOOSMALL;
}

int Endpoint::GetPeer(void* address, size_t& bytes) {
  const engine::Port* port = real().port_;
  if (port == nullptr || port->connection.peer == nullptr) return -FI_ENOTCONN;
  const std::string name = profile::EncodeAddress(port->connection.peer_address,
                                                  attributes().addr_format);
  return CopyOut(name, address, bytes) ? 0 : -FI_ETOOSMALL;
}

int Endpoint::Listen() {
  if (role() != Role::kPassive) return -FI_ENOSYS;
  if (eq() == nullptr) return -FI_ENOEQ;
  if (port_->location() == wire::Location::kNowhere) return -FI_EOPBADSTATE;
  port_->connection.listening = true;
  return 0;
}

int Endpoint::PrepareToConnect() {
  if (role() != Role::kPlain || attributes().ep.type != FI_EP_MSG)
    return -FI_ENOSYS;
  return eq() != nullptr ? Enable() : -FI_ENOEQ;
}

int Endpoint::Connect(const void* address, Bytes data) {
  Endpoint& endpoint = real();
  const std::optional<profile::Address> wanted =
      address != nullptr
          ? profile::DecodeAddress(address, attributes().addr_format)
          : endpoint.destination_;
  if (!wanted || endpoint.request_) return -FI_EINVAL;
  if (int error = endpoint.PrepareToConnect()) return error;
  return engine::Connect(*endpoint.port_, *wanted, data);
}

int Endpoint::Accept(Bytes data) {
  Endpoint& endpoint = real();
  if (!endpoint.request_)
    return attributes().ep.type == FI_EP_MSG ? -FI_EOPBADSTATE : -FI_ENOSYS;
  if (int error = endpoint.PrepareToConnect()) return error;
  engine::Accept(*endpoint.port_,
                 *std::exchange(endpoint.request_, std::nullopt), data);
  return 0;
}

int Endpoint::Reject(fid_t handle, Bytes data) {
  if (role() != Role::kPassive) return -FI_ENOSYS;
  ConnectionRequest* request = ConnectionRequest::Behind(handle);
  if (request == nullptr) return -FI_EINVAL;
  engine::Reject(*port_, request->request, data);
  layer().Retire(*request);
  return 0;
}

int Endpoint::Shutdown(uint64_t flags) {
  engine::Port* port = real().port_;
  if (port == nullptr || port->connection.listener == nullptr)
    return -FI_ENOSYS;
  if (flags != 0) return -FI_EINVAL;
  const int result = engine::Shutdown(*port);
  backend_.Settle();
  return result;
}

void Endpoint::StopConnecting() {
  if (request_) engine::Reject(*port_, *request_, {});
  if (role() != Role::kPassive || eq() == nullptr) return;
  for (const Eq::Event& unread : static_cast<Eq*>(eq())->Withdraw(*this)) {
    engine::Reject(*port_, unread.request, {});
  }
}

void Endpoint::Report(Eq::Event event, Bytes data) {
  event.source = this;
  event.context = fid()->context;
  event.bytes.assign(reinterpret_cast<const char*>(data.data()), data.size());
  static_cast<Eq*>(eq())->Add(std::move(event));
}

void Endpoint::OnRequest(const engine::ConnectionRequest& request, Bytes data) {
  InfoPtr info(fi_dupinfo(listener_info_.get()));
  if (info == nullptr) return engine::Reject(*port_, request, {});
  const uint32_t format = attributes().addr_format;
  info->handle = nullptr;
  info->addr_format = format;
  SetAddress(profile::EncodeAddress(port_->address(), format), info->src_addr,
             info->src_addrlen);
  SetAddress(profile::EncodeAddress(request.address, format), info->dest_addr,
             info->dest_addrlen);
  Report({.type = FI_CONNREQ, .info = std::move(info), .request = request},
         data);
}

}  // namespace fisim::provider
