// A provider, "fake", with the habits that real ones have and the hook must
// bear. Like them, it takes every object that it is given for its own; unlike
// them, it aborts if that is wrong.
//
// Its one transfer is a send, which goes nowhere and completes at once,
// deferred or not. As efa does with shm, a domain of the fabric "outer" opens a
// fabric of its own, and sends through that, with FI_PEER for the completions.
#ifndef SIM_WATCH_HOOK_TESTING_FAKE_PROVIDER_H_
#define SIM_WATCH_HOOK_TESTING_FAKE_PROVIDER_H_

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include <cstddef>
#include <cstdint>

namespace fisim::fake {

// The context of a CQ with FI_PEER, which hands its entries to their owner.
struct PeerContext {
  void (*write)(void* owner, void* op_context);
  void* owner;
};

// A domain's extensions, of the shapes that gni's, cxi's and efa's have.
inline constexpr char kOpsName[] = "fake ops";
struct Ops {
  int (*set_value)(fid* domain, double value);
  double (*get_value)(fid* domain);
  void (*missing)();
  // Adds the numbers, which fill the registers, so `cq` is on the stack.
  size_t (*add)(fid_ep* endpoint, size_t a, size_t b, size_t c, size_t d,
                size_t e, size_t f, size_t g, size_t h, size_t i, fid_cq* cq);
  int (*open_cq)(fid_domain* domain, fid_cq** cq);
  const char* motto;
};

// This gives the domain's live value, which is no table.
inline constexpr char kValueName[] = "fake value";

// What fi_join and fi_av_insert_auth_key give.
inline constexpr fi_addr_t kGroup = 0x6a01;
inline constexpr fi_addr_t kKey = 0x6a02;

}  // namespace fisim::fake

#endif  // SIM_WATCH_HOOK_TESTING_FAKE_PROVIDER_H_
