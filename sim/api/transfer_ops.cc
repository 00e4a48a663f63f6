// fi_msg(3), fi_tagged(3) and fi_rma(3). Each call is a shape of local memory,
// followed by arguments that say where the data goes.

#include "sim/api/endpoint_ops.h"
#include "sim/api/messages.h"

namespace fisim::api {
namespace {

// What follows the peer's address in the arguments of each family.
struct Untagged {
  void Describe(Operation& /*operation*/) {}
};

struct Tagged {
  void Describe(Operation& operation, uint64_t tag, uint64_t ignore = 0) {
    operation.tag = tag;
    operation.ignore = ignore;
  }
};

struct Rma {
  void Describe(Operation& operation, uint64_t address, uint64_t key) {
    remote = {address, operation.local.bytes, key};
    operation.remote = {&remote, 1};
  }

  fi_rma_iov remote;
};

// `Where` are the types of the arguments that `Family` describes.
template <typename Family, typename... Where>
struct Calls {
  template <Call kCall>
  [[gnu::always_inline]] static ssize_t Start(fid_ep* ep, Operation&& operation,
                                              Where... where) {
    Family family;
    family.Describe(operation, where...);
    return Post<kCall>(ep, operation);
  }

  // A receive's buffer is not const, and a transmit's is.
  template <Call kCall, typename Buffer>
  static ssize_t One(fid_ep* ep, Buffer* buffer, size_t bytes, void* desc,
                     fi_addr_t peer, Where... where, void* context) {
    const iovec iov{const_cast<void*>(buffer), bytes};
    return Start<kCall>(
        ep,
        {.local = {{&iov, 1}, &desc, bytes}, .peer = peer, .context = context},
        where...);
  }

  template <Call kCall>
  static ssize_t Vector(fid_ep* ep, const iovec* iov, void** desc, size_t count,
                        fi_addr_t peer, Where... where, void* context) {
    return Start<kCall>(ep,
                        {.local = BuffersOf(iov, desc, count),
                         .peer = peer,
                         .context = context},
                        where...);
  }

  template <Call kCall>
  static ssize_t WithData(fid_ep* ep, const void* buffer, size_t bytes,
                          void* desc, uint64_t data, fi_addr_t peer,
                          Where... where, void* context) {
    const iovec iov{const_cast<void*>(buffer), bytes};
    return Start<kCall>(ep,
                        {.flags = FI_REMOTE_CQ_DATA,
                         .local = {{&iov, 1}, &desc, bytes},
                         .peer = peer,
                         .context = context,
                         .data = data},
                        where...);
  }

  template <Call kCall>
  static ssize_t Inject(fid_ep* ep, const void* buffer, size_t bytes,
                        fi_addr_t peer, Where... where) {
    const iovec iov{const_cast<void*>(buffer), bytes};
    return Start<kCall>(
        ep, {.local = {{&iov, 1}, nullptr, bytes}, .peer = peer}, where...);
  }

  template <Call kCall>
  static ssize_t InjectWithData(fid_ep* ep, const void* buffer, size_t bytes,
                                uint64_t data, fi_addr_t peer, Where... where) {
    const iovec iov{const_cast<void*>(buffer), bytes};
    return Start<kCall>(ep,
                        {.flags = FI_REMOTE_CQ_DATA,
                         .local = {{&iov, 1}, nullptr, bytes},
                         .peer = peer,
                         .data = data},
                        where...);
  }
};

template <Call kCall, typename Description>
ssize_t Described(fid_ep* ep, const Description* message, uint64_t flags) {
  if (message == nullptr) return -FI_EINVAL;
  Operation operation = OperationOf(*message, flags);
  return Post<kCall>(ep, operation);
}

using Message = Calls<Untagged>;
using TaggedSend = Calls<Tagged, uint64_t>;
using TaggedReceive = Calls<Tagged, uint64_t, uint64_t>;
using Remote = Calls<Rma, uint64_t, uint64_t>;

}  // namespace

fi_ops_msg msg_ops = {sizeof(fi_ops_msg),
                      Message::One<Call::kRecv>,
                      Message::Vector<Call::kRecvv>,
                      Described<Call::kRecvmsg>,
                      Message::One<Call::kSend>,
                      Message::Vector<Call::kSendv>,
                      Described<Call::kSendmsg>,
                      Message::Inject<Call::kInject>,
                      Message::WithData<Call::kSenddata>,
                      Message::InjectWithData<Call::kInjectdata>};

fi_ops_tagged tagged_ops = {sizeof(fi_ops_tagged),
                            TaggedReceive::One<Call::kTrecv>,
                            TaggedReceive::Vector<Call::kTrecvv>,
                            Described<Call::kTrecvmsg>,
                            TaggedSend::One<Call::kTsend>,
                            TaggedSend::Vector<Call::kTsendv>,
                            Described<Call::kTsendmsg>,
                            TaggedSend::Inject<Call::kTinject>,
                            TaggedSend::WithData<Call::kTsenddata>,
                            TaggedSend::InjectWithData<Call::kTinjectdata>};

fi_ops_rma rma_ops = {sizeof(fi_ops_rma),
                      Remote::One<Call::kRead>,
                      Remote::Vector<Call::kReadv>,
                      Described<Call::kReadmsg>,
                      Remote::One<Call::kWrite>,
                      Remote::Vector<Call::kWritev>,
                      Described<Call::kWritemsg>,
                      Remote::Inject<Call::kInjectWrite>,
                      Remote::WithData<Call::kWritedata>,
                      Remote::InjectWithData<Call::kInjectWritedata>};

}  // namespace fisim::api
