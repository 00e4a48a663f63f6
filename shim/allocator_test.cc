// A program whose allocator takes a lock, as jemalloc does. The simulator and
// the scheduler then take that lock too, in the middle of their work.
#include <thread>

#include "fisim/testing.h"

namespace fisim {
namespace {

TEST(Allocator, ItsLockIsNoSchedulingPoint) {
  const SearchOutcome found = SearchCase(
      [](Fabric& fabric) {
        fabric.Ranks(2, [](Rank& self) {
          std::thread([] {}).join();  // From here on, locks are such points.
          Endpoint& endpoint = self.Open();
          void* receive = endpoint.PostRecv();
          endpoint.Send(endpoint.Peer(self.NameOf(1 - self.index())), "hello");
          EXPECT_EQ(endpoint.Await(receive).bytes, "hello");
        });
      },
      {.seeds = 200});
  EXPECT_TRUE(found.outcome.passed()) << found.outcome;
  EXPECT_EQ(found.seeds_run, 200);
}

}  // namespace
}  // namespace fisim
