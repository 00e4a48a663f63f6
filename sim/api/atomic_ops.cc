// fi_atomic(3). A call with vectors is turned into its fi_*atomicmsg form.

#include "sim/api/endpoint_ops.h"
#include "sim/api/messages.h"

namespace fisim::api {
namespace {

using Elements = AtomicMessage::Elements;

template <Call kCall>
[[gnu::always_inline]] inline ssize_t PostMessage(fid_ep* ep,
                                                  const fi_msg_atomic* message,
                                                  Elements compare,
                                                  Elements result,
                                                  uint64_t flags) {
  if (message == nullptr) return -FI_EINVAL;
  const AtomicMessage converted(*message, compare, result);
  Operation operation = converted.ToOperation(flags);
  return Post<kCall>(ep, operation);
}

// The arguments that end every call but the fi_*atomicmsg ones.
struct Target {
  fi_addr_t peer;
  uint64_t address;
  uint64_t key;
  fi_datatype datatype;
  fi_op op;
  void* context;
};

size_t Count(Elements elements) {
  size_t count = 0;
  if (elements.iov == nullptr) return count;
  for (const fi_ioc& each : std::span(elements.iov, elements.count)) {
    count += each.count;
  }
  return count;
}

template <Call kCall>
[[gnu::always_inline]] inline ssize_t PostTo(fid_ep* ep, const Target& target,
                                             Elements operand,
                                             Elements compare = {},
                                             Elements result = {}) {
  // A read has no operand to count.
  const fi_rma_ioc remote{target.address,
                          Count(target.op == FI_ATOMIC_READ ? result : operand),
                          target.key};
  const fi_msg_atomic message{operand.iov,     operand.desc, operand.count,
                              target.peer,     &remote,      1,
                              target.datatype, target.op,    target.context};
  return PostMessage<kCall>(ep, &message, compare, result, 0);
}

// One of the buffers of a call that takes no vectors.
struct Single {
  const void* buffer = nullptr;
  void* desc = nullptr;
};

template <Call kCall>
[[gnu::always_inline]] inline ssize_t PostSingle(fid_ep* ep,
                                                 const Target& target,
                                                 size_t count, Single operand,
                                                 Single compare = {},
                                                 Single result = {}) {
  const size_t bytes = BytesOf(count, target.datatype);
  const iovec iov[] = {{const_cast<void*>(operand.buffer), bytes},
                       {const_cast<void*>(compare.buffer), bytes},
                       {const_cast<void*>(result.buffer), bytes}};
  const fi_rma_iov remote{target.address, bytes, target.key};
  Atomic atomic{target.datatype, target.op};
  if constexpr (KindOf(kCall) == Kind::kCompareAtomic) {
    atomic.compare = {{&iov[1], 1}, &compare.desc, bytes};
  }
  if constexpr (KindOf(kCall) != Kind::kAtomic) {
    atomic.result = {{&iov[2], 1}, &result.desc, bytes};
  }
  Operation operation{.local = {{&iov[0], 1}, &operand.desc, bytes},
                      .peer = target.peer,
                      .context = target.context,
                      .remote = {&remote, 1},
                      .atomic = &atomic};
  return Post<kCall>(ep, operation);
}

// `Rest` are the fields of a Target.
template <typename... Rest>
ssize_t Base(fid_ep* ep, const void* buffer, size_t count, void* desc,
             Rest... rest) {
  return PostSingle<Call::kAtomic>(ep, {rest...}, count, {buffer, desc});
}

template <typename... Rest>
ssize_t BaseVector(fid_ep* ep, const fi_ioc* iov, void** desc, size_t count,
                   Rest... rest) {
  return PostTo<Call::kAtomicv>(ep, {rest...}, {iov, desc, count});
}

ssize_t BaseMessage(fid_ep* ep, const fi_msg_atomic* message, uint64_t flags) {
  return PostMessage<Call::kAtomicmsg>(ep, message, {}, {}, flags);
}

template <typename... Rest>
ssize_t Inject(fid_ep* ep, const void* buffer, size_t count, Rest... rest) {
  return PostSingle<Call::kInjectAtomic>(ep, {rest...}, count, {buffer});
}

template <typename... Rest>
ssize_t Fetch(fid_ep* ep, const void* buffer, size_t count, void* desc,
              void* result, void* result_desc, Rest... rest) {
  return PostSingle<Call::kFetchAtomic>(ep, {rest...}, count, {buffer, desc},
                                        {}, {result, result_desc});
}

template <typename... Rest>
ssize_t FetchVector(fid_ep* ep, const fi_ioc* iov, void** desc, size_t count,
                    fi_ioc* result, void** result_desc, size_t result_count,
                    Rest... rest) {
  return PostTo<Call::kFetchAtomicv>(ep, {rest...}, {iov, desc, count}, {},
                                     {result, result_desc, result_count});
}

ssize_t FetchMessage(fid_ep* ep, const fi_msg_atomic* message, fi_ioc* result,
                     void** result_desc, size_t result_count, uint64_t flags) {
  return PostMessage<Call::kFetchAtomicmsg>(
      ep, message, {}, {result, result_desc, result_count}, flags);
}

template <typename... Rest>
ssize_t Compare(fid_ep* ep, const void* buffer, size_t count, void* desc,
                const void* compare, void* compare_desc, void* result,
                void* result_desc, Rest... rest) {
  return PostSingle<Call::kCompareAtomic>(ep, {rest...}, count, {buffer, desc},
                                          {compare, compare_desc},
                                          {result, result_desc});
}

template <typename... Rest>
ssize_t CompareVector(fid_ep* ep, const fi_ioc* iov, void** desc, size_t count,
                      const fi_ioc* compare, void** compare_desc,
                      size_t compare_count, fi_ioc* result, void** result_desc,
                      size_t result_count, Rest... rest) {
  return PostTo<Call::kCompareAtomicv>(ep, {rest...}, {iov, desc, count},
                                       {compare, compare_desc, compare_count},
                                       {result, result_desc, result_count});
}

ssize_t CompareMessage(fid_ep* ep, const fi_msg_atomic* message,
                       const fi_ioc* compare, void** compare_desc,
                       size_t compare_count, fi_ioc* result, void** result_desc,
                       size_t result_count, uint64_t flags) {
  return PostMessage<Call::kCompareAtomicmsg>(
      ep, message, {compare, compare_desc, compare_count},
      {result, result_desc, result_count}, flags);
}

template <Kind kKind>
int Valid(fid_ep* handle, fi_datatype datatype, fi_op op, size_t* count) {
  auto& endpoint = Self<Endpoint>(handle);
  size_t unwanted = 0;
  return Invoke({Call::kQueryAtomic, endpoint}, [&] {
    return endpoint.AtomicValid(kKind, datatype, op,
                                count != nullptr ? *count : unwanted);
  });
}

}  // namespace

fi_ops_atomic atomic_ops = {sizeof(fi_ops_atomic),
                            Base,
                            BaseVector,
                            BaseMessage,
                            Inject,
                            Fetch,
                            FetchVector,
                            FetchMessage,
                            Compare,
                            CompareVector,
                            CompareMessage,
                            Valid<Kind::kAtomic>,
                            Valid<Kind::kFetchAtomic>,
                            Valid<Kind::kCompareAtomic>};

}  // namespace fisim::api
