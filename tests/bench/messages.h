// The unit of most benchmarks: a tagged message counts its receive, its send
// and both completions.
#ifndef TESTS_BENCH_MESSAGES_H_
#define TESTS_BENCH_MESSAGES_H_

#include <rdma/fi_tagged.h>

#include "tests/bench/net.h"
#include "tests/bench/payloads.h"

namespace fisim::bench {

inline void Send(const Port& from, const Port& to, const void* data,
                 size_t bytes, uint64_t tag, void* context = nullptr) {
  Post(from, to, [&] {
    return fi_tsend(from.ep, data, bytes, nullptr, to.address, tag, context);
  });
}

inline void Receive(const Port& at, void* data, size_t bytes, uint64_t tag,
                    uint64_t ignore = 0, fi_addr_t source = FI_ADDR_UNSPEC,
                    void* context = nullptr) {
  Post(at, at, [&] {
    return fi_trecv(at.ep, data, bytes, nullptr, source, tag, ignore, context);
  });
}

// Transfers `depth` messages, all in flight at once.
inline void Transfer(const Port& from, const Port& to, Payloads& payloads,
                     size_t bytes, size_t depth) {
  for (size_t i = 0; i < depth; ++i) {
    Receive(to, payloads.destination(i), bytes, i, 0, FI_ADDR_UNSPEC,
            payloads.context(2 * i));
  }
  for (size_t i = 0; i < depth; ++i)
    Send(from, to, payloads.Fresh(i), bytes, i, payloads.context(2 * i + 1));
  Await(from, depth, to, depth);
  payloads.CheckEnds();
}

// One small message, which also gets a provider to connect the two.
inline void Greet(const Port& from, const Port& to) {
  const uint64_t sent = to.address + 1;
  uint64_t received = 0;
  Receive(to, &received, sizeof received, 0);
  Send(from, to, &sent, sizeof sent, 0);
  Await(from, 1, to, 1);
  Expect(received == sent, "a wrong payload");
}

}  // namespace fisim::bench

#endif  // TESTS_BENCH_MESSAGES_H_
