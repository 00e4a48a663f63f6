// Opening, connecting and closing an endpoint, and its addresses.
#include "fisim/endpoint.h"

#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "shim/endpoint_state.h"
#include "sim/util/mutex.h"

namespace fisim {
namespace shim {
namespace {

constexpr absl::string_view kAddressKey = "endpoint";

// Keeps the first error in `error`.
template <typename Object>
void Close(Object*& object, int& error) {
  if (object == nullptr) return;
  const int result = fi_close(&std::exchange(object, nullptr)->fid);
  if (error == 0) error = result;
}

}  // namespace

void EndpointState::Check(absl::string_view call, ssize_t result,
                          Where where) const {
  if (result >= 0) return;
  Case& run = rank.run();
  if (result == -FI_ENOSYS) {
    run.Skip(absl::StrFormat("%s lacks %s as %s:%d needs it", run.provider(),
                             call, where.file, where.line));
  }
  run.Fail(where, absl::StrFormat("%s returned %d (%s)", call, result,
                                  fi_strerror(static_cast<int>(-result))));
}

void EndpointState::OpenFabric(bool with_eq, Where where) {
  Check("fi_fabric", fi_fabric(info->fabric_attr, &fabric, nullptr), where);
  if (!with_eq) return;
  fi_eq_attr attributes = {.wait_obj = FI_WAIT_UNSPEC};
  Check("fi_eq_open", fi_eq_open(fabric, &attributes, &eq, nullptr), where);
}

void EndpointState::OpenEndpoint(const EndpointOptions& options, Where where) {
  Check("fi_domain", fi_domain(fabric, info.get(), &domain, nullptr), where);
  for (Queue* queue : {&tx, &rx}) {
    fi_cq_attr attributes = {.size = options.cq_size,
                             .format = options.cq_format,
                             .wait_obj = options.wait_obj};
    Check("fi_cq_open", fi_cq_open(domain, &attributes, &queue->cq, nullptr),
          where);
    format = attributes.format;
  }
  if (eq == nullptr) {
    const fi_av_type type = info->domain_attr->av_type;
    fi_av_attr attributes = {.type = type == FI_AV_UNSPEC ? FI_AV_TABLE : type};
    Check("fi_av_open", fi_av_open(domain, &attributes, &av, nullptr), where);
  }
  Check("fi_endpoint", fi_endpoint(domain, info.get(), &ep, nullptr), where);
  const uint64_t selective =
      options.selective_completion ? FI_SELECTIVE_COMPLETION : 0;
  Check("fi_ep_bind", fi_ep_bind(ep, eq == nullptr ? &av->fid : &eq->fid, 0),
        where);
  Check("fi_ep_bind", fi_ep_bind(ep, &tx.cq->fid, FI_TRANSMIT | selective),
        where);
  Check("fi_ep_bind", fi_ep_bind(ep, &rx.cq->fid, FI_RECV | selective), where);
  if (options.before_enable) options.before_enable(handle_);
  Check("fi_enable", fi_enable(ep), where);
  opener_ = pthread_self();
  progresses_ = true;
}

void EndpointState::Open(InfoPtr offer, const EndpointOptions& options,
                         Where where) {
  info = std::move(offer);
  if (info->ep_attr->type == FI_EP_MSG) {
    rank.run().Fail(
        where, "an FI_EP_MSG endpoint comes from Accept or Connect, not Open");
  }
  OpenFabric(/*with_eq=*/false, where);
  OpenEndpoint(options, where);
  rank.run().board().Publish(rank.index(), rank.NextKey(kAddressKey),
                             Name(ep->fid, where));
}

void EndpointState::Accept(absl::string_view peer, InfoPtr offer,
                           const EndpointOptions& options, Where where) {
  info = std::move(offer);
  OpenFabric(/*with_eq=*/true, where);
  Check("fi_passive_ep", fi_passive_ep(fabric, info.get(), &listener, nullptr),
        where);
  Check("fi_pep_bind", fi_pep_bind(listener, &eq->fid, 0), where);
  Check("fi_listen", fi_listen(listener), where);
  rank.run().board().Publish(
      rank.index(),
      rank.NextKey(absl::StrCat("listener/", rank.handle().name(), "/", peer)),
      Name(listener->fid, where));

  const schedule::Wait wait = WaitFor("a connection from", peer, where);
  // Some providers go on reading the fi_info that a listener was opened with.
  listener_info_ = std::exchange(info, AwaitEvent(FI_CONNREQ, wait, where));
  OpenEndpoint(options, where);
  Check("fi_accept", fi_accept(ep, nullptr, 0), where);
  AwaitEvent(FI_CONNECTED, wait, where);
}

void EndpointState::Connect(absl::string_view peer, absl::string_view address,
                            InfoPtr offer, const EndpointOptions& options,
                            Where where) {
  info = std::move(offer);
  OpenFabric(/*with_eq=*/true, where);
  OpenEndpoint(options, where);
  Check("fi_connect", fi_connect(ep, address.data(), nullptr, 0), where);
  AwaitEvent(FI_CONNECTED, WaitFor("a connection to", peer, where), where);
}

InfoPtr EndpointState::AwaitEvent(uint32_t expected, const schedule::Wait& wait,
                                  Where where) {
  // Connection data may be padded, even if none was sent.
  alignas(fi_eq_cm_entry) char entry[sizeof(fi_eq_cm_entry) + 1024];
  uint32_t event = 0;
  ssize_t result = 0;
  rank.Await(wait, [&] {
    result = fi_eq_read(eq, &event, entry, sizeof entry, 0);
    return result != -FI_EAGAIN;
  });
  if (result == -FI_EAVAIL) {
    fi_eq_err_entry error = {};
    Check("fi_eq_readerr", fi_eq_readerr(eq, &error, 0), where);
    rank.run().Fail(
        where, absl::StrCat("the connection failed: ", fi_strerror(error.err)));
  }
  Check("fi_eq_read", result, where);
  if (event != expected) {
    rank.run().Fail(where, absl::StrFormat("fi_eq_read gave event %d, not %d",
                                           event, expected));
  }
  return InfoPtr(event == FI_CONNREQ
                     ? reinterpret_cast<fi_eq_cm_entry*>(entry)->info
                     : nullptr);
}

std::string EndpointState::Name(fid& object, Where where) const {
  std::string address(FI_NAME_MAX, '\0');
  size_t size = address.size();
  int result = fi_getname(&object, address.data(), &size);
  address.resize(size);
  if (result == -FI_ETOOSMALL)
    result = fi_getname(&object, address.data(), &size);
  Check("fi_getname", result, where);
  return address;
}

void EndpointState::Progress(const fid_cq* polled) {
  // On `sim`, a read of either CQ moves both directions.
  if (rank.run().simulated() && progresses_ &&
      (tx.cq == polled || rx.cq == polled))
    return;
  schedule::AddAmongRanks(progressing_, 1);
  if (progresses_ && (info->domain_attr->threading == FI_THREAD_SAFE ||
                      pthread_equal(opener_, pthread_self()) != 0)) {
    // A count of 0 drives progress, and takes nothing (fi_cq(3)).
    fi_cq_tagged_entry unused;
    if (tx.cq != polled) fi_cq_read(tx.cq, &unused, 0);
    if (rx.cq != polled) fi_cq_read(rx.cq, &unused, 0);
  }
  schedule::AddAmongRanks(progressing_, -1);
}

void EndpointState::StopProgress() {
  progresses_ = false;
  for (uint64_t round = 0; progressing_ != 0; ++round) {
    rank.run().LeaveIfOver();
    rank.run().runner().Pause(round, absl::InfiniteDuration());
  }
}

int EndpointState::CloseObjects() {
  int error = 0;
  // A region that is bound to an endpoint goes first. Any other stays until the
  // operations that use it have gone with the endpoint.
  if (ep != nullptr && (MrMode() & FI_MR_ENDPOINT) != 0) error = CloseRegions();
  Close(ep, error);
  Close(listener, error);
  if (const int result = CloseRegions(); error == 0) error = result;
  for (const uint64_t key : std::exchange(mapped_keys, {})) {
    if (const int result = fi_mr_unmap_key(domain, key); error == 0)
      error = result;
  }
  for (; !adopted.empty(); adopted.pop_back()) {
    if (const int result = fi_close(adopted.back()); error == 0) error = result;
  }
  Close(av, error);
  Close(tx.cq, error);
  Close(rx.cq, error);
  Close(domain, error);
  Close(eq, error);
  Close(fabric, error);
  return error;
}

int EndpointState::CloseRegions() {
  int error = 0;
  for (Memory& memory : memory_) Close(memory.buffer.mr_, error);
  return error;
}

void EndpointState::RequireOpen(Where where) const {
  if (ep == nullptr) rank.run().Fail(where, "the endpoint has been closed");
}

fi_addr_t EndpointState::Resolve(const std::string& address, Where where) {
  util::Hold lock(mutex);
  if (!peers_.try_emplace(address).second) {
    lock.unlock();
    // Another thread may be inserting it.
    std::optional<fi_addr_t> known;
    rank.Await(WaitFor("another thread's fi_av_insert", "", where), [&] {
      const util::Hold again(mutex);
      known = peers_[address];
      return known.has_value();
    });
    return *known;
  }
  lock.unlock();
  const fi_addr_t peer = handle_.Insert(address, where);
  lock.lock();
  peers_[address] = peer;
  return peer;
}

}  // namespace shim

const fi_info& Endpoint::info() const { return *state_.info; }
fid_fabric* Endpoint::fabric() const { return state_.fabric; }
fid_domain* Endpoint::domain() const { return state_.domain; }
fid_ep* Endpoint::ep() const { return state_.ep; }
fid_cq* Endpoint::tx_cq() const { return state_.tx.cq; }
fid_cq* Endpoint::rx_cq() const { return state_.rx.cq; }
fid_av* Endpoint::av() const { return state_.av; }
fid_eq* Endpoint::eq() const { return state_.eq; }

void Endpoint::Adopt(fid* object) {
  const util::Hold lock(state_.mutex);
  state_.adopted.push_back(object);
}

void Endpoint::Close() {
  state_.StopProgress();
  state_.Check("closing an endpoint and its objects, fi_close",
               state_.CloseObjects(), {});
}

std::string Endpoint::Address() const {
  state_.RequireOpen({});
  return state_.Name(ep()->fid, {});
}

fi_addr_t Endpoint::Insert(absl::string_view address, Where where) {
  state_.RequireOpen(where);
  if (av() == nullptr)
    state_.rank.run().Fail(where, "a connected endpoint has no AV");
  // For FI_ADDR_STR, fi_av(3) asks for an array of strings, but the providers
  // that use that format take the string itself.
  fi_addr_t peer = FI_ADDR_NOTAVAIL;
  const int inserted = fi_av_insert(av(), address.data(), 1, &peer, 0, nullptr);
  state_.Check("fi_av_insert", inserted, where);
  if (inserted != 1)
    state_.rank.run().Fail(where, "fi_av_insert refused the address");
  return peer;
}

fi_addr_t Endpoint::Peer(absl::string_view rank, int nth, Where where) {
  return state_.Resolve(
      state_.rank.Fetch(rank, absl::StrCat(shim::kAddressKey, "/", nth),
                        shim::WaitFor("the address of", rank, where)),
      where);
}

}  // namespace fisim
