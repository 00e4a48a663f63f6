#include "sim/api/endpoint_ops.h"

namespace fisim::api {
namespace {

ssize_t Cancel(fid_t handle, void* context) {
  auto& endpoint = Self<Endpoint>(handle);
  return Invoke({Call::kCancel, endpoint, CancelArguments{context}},
                [&] { return endpoint.Cancel(context); });
}

int GetOption(fid_t handle, int level, int option, void* value, size_t* bytes) {
  auto& endpoint = Self<Endpoint>(handle);
  return Invoke({Call::kGetopt, endpoint, OptionArguments{level, option}}, [&] {
    if (value == nullptr || bytes == nullptr) return -FI_EINVAL;
    return endpoint.GetOption(level, option, value, *bytes);
  });
}

int SetOption(fid_t handle, int level, int option, const void* value,
              size_t bytes) {
  auto& endpoint = Self<Endpoint>(handle);
  return Invoke({Call::kSetopt, endpoint, OptionArguments{level, option}}, [&] {
    return value != nullptr ? endpoint.SetOption(level, option, value, bytes)
                            : -FI_EINVAL;
  });
}

template <Call kCall, auto kOpen, typename Attr>
int OpenContext(fid_ep* handle, int index, Attr* attr, fid_ep** result,
                void* context) {
  auto& endpoint = Self<Endpoint>(handle);
  return InvokeOpen({kCall, endpoint, attr}, context, result,
                    [&] { return (endpoint.*kOpen)(index, attr); });
}

template <uint64_t kDirection>
ssize_t SizeLeft(fid_ep* handle) {
  auto& endpoint = Self<Endpoint>(handle);
  return Invoke({Call::kSizeLeft, endpoint, {}, kDirection},
                [&] { return endpoint.SizeLeft(kDirection); });
}

int SetName(fid_t handle, void* address, size_t bytes) {
  auto& endpoint = Self<Endpoint>(handle);
  return Invoke({Call::kSetname, endpoint}, [&] {
    return address != nullptr ? endpoint.SetName(address, bytes) : -FI_EINVAL;
  });
}

template <Call kCall, auto kGet, typename Fid>
int GetAddress(Fid* handle, void* address, size_t* bytes) {
  auto& endpoint = Self<Endpoint>(handle);
  return Invoke({kCall, endpoint}, [&] {
    return bytes != nullptr ? (endpoint.*kGet)(address, *bytes) : -FI_EINVAL;
  });
}

Endpoint::Bytes BytesOf(const void* data, size_t bytes) {
  return {static_cast<const std::byte*>(data), data != nullptr ? bytes : 0};
}

// fi_connect and fi_accept enable their endpoint.
int EnablingIfAccepted(Endpoint& endpoint, int result) {
  if (result == 0) endpoint.NoteEnabled();
  return result;
}

int Connect(fid_ep* handle, const void* address, const void* data,
            size_t bytes) {
  auto& endpoint = Self<Endpoint>(handle);
  return Invoke(
      {Call::kConnect, endpoint, ConnectionArguments{address, nullptr, bytes}},
      [&] {
        return EnablingIfAccepted(
            endpoint, endpoint.Connect(address, BytesOf(data, bytes)));
      });
}

int Listen(fid_pep* handle) {
  auto& endpoint = Self<Endpoint>(handle);
  return Invoke({Call::kListen, endpoint}, [&] {
    return EnablingIfAccepted(endpoint, endpoint.Listen());
  });
}

int Accept(fid_ep* handle, const void* data, size_t bytes) {
  auto& endpoint = Self<Endpoint>(handle);
  return Invoke(
      {Call::kAccept, endpoint, ConnectionArguments{nullptr, nullptr, bytes}},
      [&] {
        return EnablingIfAccepted(endpoint,
                                  endpoint.Accept(BytesOf(data, bytes)));
      });
}

int Reject(fid_pep* handle, fid_t request, const void* data, size_t bytes) {
  auto& endpoint = Self<Endpoint>(handle);
  return Invoke(
      {Call::kReject, endpoint, ConnectionArguments{nullptr, request, bytes}},
      [&] { return endpoint.Reject(request, BytesOf(data, bytes)); });
}

int Shutdown(fid_ep* handle, uint64_t flags) {
  auto& endpoint = Self<Endpoint>(handle);
  return Invoke({Call::kShutdown, endpoint, {}, flags},
                [&] { return endpoint.Shutdown(flags); });
}

}  // namespace

fi_ops_ep endpoint_ops = {
    sizeof(fi_ops_ep),
    Cancel,
    GetOption,
    SetOption,
    OpenContext<Call::kTxContext, &Endpoint::OpenTxContext>,
    OpenContext<Call::kRxContext, &Endpoint::OpenRxContext>,
    SizeLeft<FI_RECV>,
    SizeLeft<FI_TRANSMIT>};

fi_ops_cm cm_ops = {sizeof(fi_ops_cm),
                    SetName,
                    GetAddress<Call::kGetname, &Endpoint::GetName>,
                    GetAddress<Call::kGetpeer, &Endpoint::GetPeer>,
                    Connect,
                    Listen,
                    Accept,
                    Reject,
                    Shutdown,
                    NotOffered};

fi_ops_collective collective_ops = {offsetof(fi_ops_collective, barrier2),
                                    NotOffered,
                                    NotOffered,
                                    NotOffered,
                                    NotOffered,
                                    NotOffered,
                                    NotOffered,
                                    NotOffered,
                                    NotOffered,
                                    NotOffered,
                                    NotOffered};

}  // namespace fisim::api
