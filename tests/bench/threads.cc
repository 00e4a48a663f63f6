#include <future>

#include "tests/bench/messages.h"
#include "tests/bench/work.h"

namespace fisim::bench {
namespace {

// Enough that starting a thread for each batch does not show.
constexpr size_t kBatch = 5000;

// Times two threads at once, each of which does half of every batch.
template <typename Half>
void InTwoThreads(benchmark::State& state, Half half) {
  while (Running(state, 2 * kBatch)) {
    std::future<void> other = std::async(std::launch::async, half, 1);
    half(0);
    other.get();
  }
}

// Each thread has two ports of its own, in the one domain.
void SideBySide(benchmark::State& state, const std::string& provider) {
  const Offer offer(provider, {.threading = FI_THREAD_SAFE});
  const Net net(offer, 4);
  for (const size_t first : {0, 2}) Greet(net[first], net[first + 1]);
  InTwoThreads(state, [&](size_t thread) {
    for (size_t i = 0; i < kBatch; ++i) {
      Greet(net[2 * thread], net[2 * thread + 1]);
    }
  });
}

// A ping-pong in which each side sleeps in fi_cq_sread.
void Blocking(benchmark::State& state, const std::string& provider) {
  const Offer offer(provider,
                    {.threading = FI_THREAD_SAFE, .wait = FI_WAIT_UNSPEC});
  const Net net(offer);
  Greet(net[0], net[1]);
  Greet(net[1], net[0]);
  InTwoThreads(state, [&](size_t side) {
    const Port& self = net[side];
    const Port& peer = net[1 - side];
    for (uint64_t round = 1; round <= kBatch; ++round) {
      const auto send = [&] {
        Post(self, self, [&] {
          return fi_tinject(self.ep, &round, sizeof round, peer.address, 0);
        });
      };
      uint64_t received = 0;
      Receive(self, &received, sizeof received, 0);
      if (side == 0) send();
      fi_cq_tagged_entry entry;
      Check(fi_cq_sread(self.cq, &entry, 1, nullptr, 5000), "fi_cq_sread");
      Expect(received == round, "a wrong payload");
      if (side == 1) send();
    }
  });
}

}  // namespace

void AddThreads() {
  Add("two_threads_8B", SideBySide);
  Add("blocking_wait_8B", Blocking);
}

}  // namespace fisim::bench
