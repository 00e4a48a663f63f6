// A fault rule that never fires changes nothing.

#include <gmock/gmock.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_errno.h>

#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "fisim/testing.h"

namespace fisim {
namespace {

// Random posts and polls between two endpoints, and from each to itself.
// Returns the run's events, and then the contents of all memory.
std::string Story(uint64_t program, bool with_rule) {
  std::string memory;
  const Outcome outcome = RunCase([&](Fabric& fabric) {
    if (with_rule) fabric.Inject("drop tsend tag=999");
    fabric.Suppress("*");
    fabric.KeepTrace();
    fabric.Rank("solo", [&](Rank& self) {
      constexpr uint64_t kCaps = FI_TAGGED | FI_RMA | FI_ATOMIC;
      Endpoint* const ends[] = {&self.Open({.caps = kCaps}),
                                &self.Open({.caps = kCaps})};
      std::vector<Buffer*> buffers = {&ends[0]->Expose("0", 512),
                                      &ends[1]->Expose("1", 512)};
      std::mt19937_64 dice(program);
      for (int step = 0; step < 150; ++step) {
        Endpoint& from = *ends[dice() % 2];
        const RemoteBuffer to = from.Remote("solo", absl::StrCat(dice() % 2));
        const size_t size = size_t{8} << dice() % 7;
        const uint64_t tag = dice() % 3;
        Buffer& own = *buffers.emplace_back(
            &from.NewBuffer(std::string(size, static_cast<char>(step))));
        switch (dice() % 7) {
          case 0:
            fi_tsend(from.ep(), own.data(), size, nullptr, to.peer, tag, &own);
            break;
          case 1:
            fi_trecv(from.ep(), own.data(), size, nullptr, FI_ADDR_UNSPEC, tag,
                     dice() % 2, &own);
            break;
          case 2:
            fi_writedata(from.ep(), own.data(), size, nullptr, tag, to.peer,
                         to.address, to.key, &own);
            break;
          case 3:
            fi_read(from.ep(), own.data(), size, nullptr, to.peer, to.address,
                    to.key, &own);
            break;
          case 4:
            fi_fetch_atomic(from.ep(), own.data(), size / 8, nullptr,
                            own.data(), nullptr, to.peer, to.address, to.key,
                            FI_UINT64, FI_SUM, &own);
            break;
          default:
            while (from.PollTx() || from.PollRx()) {
            }
        }
      }
      for (const Buffer* each : buffers) absl::StrAppend(&memory, each->view());
    });
    fabric.Run();
  });
  EXPECT_THAT(outcome.trace, testing::HasSubstr("fi_fetch_atomic"));
  return outcome.trace + memory;
}

TEST(IdleRule, ChangesNothing) {
  for (uint64_t program = 0; program < 40; ++program) {
    ASSERT_EQ(Story(program, true), Story(program, false)) << program;
  }
}

}  // namespace
}  // namespace fisim
