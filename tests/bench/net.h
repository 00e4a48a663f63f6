// Endpoints of any provider in one process, through libfabric's public API.
//
// What goes wrong is thrown, so that the timed loops hold no error paths and
// one provider's failure does not end the run.
#ifndef TESTS_BENCH_NET_H_
#define TESTS_BENCH_NET_H_

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace fisim::bench {

[[noreturn]] void Fail(const char* what, ssize_t code);

inline void Check(ssize_t code, const char* call) {
  if (code < 0) Fail(call, code);
}
inline void Expect(bool condition, const char* otherwise) {
  if (!condition) Fail(otherwise, 0);
}

// Bounds a spin loop, and reads the clock only if the loop is slow.
class Patience {
 public:
  void Spend() {
    if (++spins_ % 4096 == 0) CheckTheClock();
  }

 private:
  void CheckTheClock();

  uint64_t spins_ = 0;
  std::chrono::steady_clock::time_point deadline_;
};

struct Needs {
  uint64_t caps = FI_TAGGED;
  uint64_t mode = 0;
  int mr_mode = 0;  // Beside those that every work keeps to.
  fi_ep_type type = FI_EP_RDM;
  fi_threading threading = FI_THREAD_DOMAIN;
  size_t queue_size = 0;  // Of the transmit and receive queues; 0 for any.
  fi_wait_obj wait = FI_WAIT_NONE;
  // Counts transmit operations, in place of entries in the CQ.
  bool counter = false;
  size_t min_multi_recv = 0;
};

// A provider's answer to some needs.
class Offer {
 public:
  Offer(const std::string& provider, const Needs& needs);

  fi_info* info() const { return info_.get(); }
  const Needs& needs() const { return needs_; }

 private:
  Needs needs_;
  std::unique_ptr<fi_info, decltype(&fi_freeinfo)> info_{nullptr, fi_freeinfo};
};

// An enabled endpoint, with one CQ for both directions.
struct Port {
  fid_ep* ep = nullptr;
  fid_cq* cq = nullptr;
  fid_cntr* counter = nullptr;
  fi_addr_t address = FI_ADDR_UNSPEC;

  // Reads what the CQ holds, hands each entry to `visit`, and counts them.
  template <typename Visit>
  size_t Poll(Visit visit) const {
    fi_cq_tagged_entry entries[64];
    const ssize_t count = fi_cq_read(cq, entries, std::size(entries));
    if (count == -FI_EAGAIN) return 0;
    Check(count, "fi_cq_read");
    for (ssize_t i = 0; i < count; ++i) visit(entries[i]);
    return count;
  }
  size_t Poll() const {
    return Poll([](const fi_cq_tagged_entry&) {});
  }
};

// Repeats `call` while it is refused, with progress on both ports.
template <typename Call>
void Post(const Port& from, const Port& to, Call call) {
  Patience patience;
  ssize_t code = 0;
  while ((code = call()) == -FI_EAGAIN) {
    fi_cq_read(from.cq, nullptr, 0);
    fi_cq_read(to.cq, nullptr, 0);
    patience.Spend();
  }
  Check(code, "posting");
}

// Waits for that many entries at each port; `visit` sees those of `to`.
template <typename Visit>
void Await(const Port& from, size_t from_count, const Port& to, size_t to_count,
           Visit visit) {
  Patience patience;
  for (bool stuck = false; from_count + to_count > 0; patience.Spend()) {
    const size_t before = from_count + to_count;
    if (to_count > 0 || stuck) to_count -= to.Poll(visit);
    if (from_count > 0 || stuck) from_count -= from.Poll();
    stuck = from_count + to_count == before;
  }
}
inline void Await(const Port& from, size_t from_count, const Port& to,
                  size_t to_count) {
  Await(from, from_count, to, to_count, [](const fi_cq_tagged_entry&) {});
}

// Registered memory, as a peer names it.
struct Window {
  uint64_t address = 0;
  uint64_t key = 0;
};

// One fabric, domain and AV, and ports that know each other. With FI_EP_MSG
// there are two, connected.
class Net {
 public:
  explicit Net(const Offer& offer, size_t ports = 2);

  const Port& operator[](size_t index) const { return ports_[index]; }
  fid_domain* domain() const { return domain_; }
  fid_av* av() const { return av_; }

  Window Expose(void* memory, size_t bytes);
  fid_mr* Register(void* memory, size_t bytes, uint64_t access);

 private:
  // Closes objects in the reverse of the order that they were opened in.
  class Objects {
   public:
    Objects() = default;
    Objects(const Objects&) = delete;
    ~Objects();
    void Add(fid* object) { objects_.push_back(object); }

   private:
    std::vector<fid*> objects_;
  };

  Port OpenPort(fi_info* info, fid* av_or_eq);
  void OpenUnconnected(size_t ports);
  void OpenConnected();

  const Offer& offer_;
  Objects objects_;
  fid_fabric* fabric_ = nullptr;
  fid_domain* domain_ = nullptr;
  fid_av* av_ = nullptr;
  std::vector<Port> ports_;
  uint64_t next_key_ = 1;
};

}  // namespace fisim::bench

#endif  // TESTS_BENCH_NET_H_
