#include <algorithm>
#include <numeric>
#include <random>

#include "tests/bench/messages.h"
#include "tests/bench/work.h"

namespace fisim::bench {
namespace {

enum class Match { kExact, kWildcard, kDirected };

// Within what every provider's queues hold by default.
constexpr size_t kCommonCount = 900;

Needs Holding(size_t count, uint64_t caps = FI_TAGGED) {
  return {.caps = caps, .queue_size = count > kCommonCount ? count : 0};
}

// The low byte of a tag is left for wildcards.
uint64_t TagOf(size_t index) { return index << 8; }

// Keeps `count` receives posted, and sends to one at random.
Work AmongPosted(size_t count, Match match) {
  return [=](benchmark::State& state, const std::string& provider) {
    const bool directed = match == Match::kDirected;
    std::vector<uint64_t> received(count);
    const Offer offer(
        provider,
        Holding(count, FI_TAGGED | (directed ? FI_DIRECTED_RECV : 0)));
    const Net net(offer);
    Greet(net[0], net[1]);
    const uint64_t ignore = match == Match::kWildcard ? 0xff : 0;
    const auto post = [&](size_t i) {
      Receive(net[1], &received[i], sizeof received[i], TagOf(i), ignore,
              directed ? net[0].address : FI_ADDR_UNSPEC);
    };
    for (size_t i = 0; i < count; ++i) post(i);
    std::minstd_rand random(1);
    while (Running(state, 1)) {
      const uint64_t sent = random();
      const size_t i =
          static_cast<uint32_t>(sent) % static_cast<uint32_t>(count);
      Send(net[0], net[1], &sent, sizeof sent, TagOf(i) | (sent & ignore));
      Await(net[0], 1, net[1], 1);
      Expect(received[i] == sent, "a wrong match");
      post(i);
    }
  };
}

// Sends `count` messages first, and receives them in a random order.
Work AmongUnexpected(size_t count) {
  return [=](benchmark::State& state, const std::string& provider) {
    Payloads payloads(8, count);
    std::vector<size_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::shuffle(order.begin(), order.end(), std::minstd_rand(1));
    const Offer offer(provider, Holding(count));
    const Net net(offer);
    Greet(net[0], net[1]);
    while (Running(state, count)) {
      for (size_t i = 0; i < count; ++i) {
        Send(net[0], net[1], payloads.Fresh(i), 8, TagOf(i));
      }
      Expect(net[1].Poll() == 0, "a completion with no receive");
      for (const size_t i : order) {
        Receive(net[1], payloads.destination(i), 8, TagOf(i));
      }
      Await(net[0], count, net[1], count);
      payloads.CheckEnds();
    }
  };
}

}  // namespace

void AddMatching() {
  Add("match_900", AmongPosted(kCommonCount, Match::kExact));
  Add("match_wildcard_700", AmongPosted(700, Match::kWildcard));
  Add("match_directed_700", AmongPosted(700, Match::kDirected));
  Add("unexpected_60", AmongUnexpected(60));
  Add("unexpected_500", AmongUnexpected(500));
  for (const size_t count : {1000, 10000, 100000}) {
    const std::string suffix = std::to_string(count);
    AddFor("scale_posted_" + suffix, "sim", AmongPosted(count, Match::kExact));
    AddFor("scale_unexpected_" + suffix, "sim", AmongUnexpected(count));
  }
}

}  // namespace fisim::bench
