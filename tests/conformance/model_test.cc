// Seeded random programs, whose results must agree with a trivial model.

#include <algorithm>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/conformance/harness.h"

namespace fisim::conformance {
namespace {

constexpr uint64_t kProgramsPerRun = 4;

// Both ranks draw the same program. The standard fixes this engine's output,
// but not that of its distributions.
class Dice {
 public:
  Dice(const Fabric& fabric, uint64_t program)
      : engine_(fabric.seed().value_or(0) * kProgramsPerRun + program) {}

  size_t Below(size_t limit) { return engine_() % limit; }

 private:
  std::mt19937_64 engine_;
};

struct Message {
  uint64_t tag;
  std::string bytes;
};

struct Receive {
  uint64_t tag;
  uint64_t ignore;
  std::optional<size_t> message;  // The model's answer.
};

// With one ordered sender, timing does not matter: each receive in turn takes
// the first message that matches it and is not yet taken.
struct MatchingProgram {
  static constexpr size_t kLength = 14;

  MatchingProgram(Dice dice, size_t largest) {
    const size_t sizes[] = {0, 8, 300, largest};
    for (size_t i = 0; i < kLength; ++i) {
      const uint64_t tag = dice.Below(8);
      messages.push_back({tag, Pattern(sizes[dice.Below(4)], i)});
    }
    std::vector<bool> taken(kLength);
    const auto post = [&](uint64_t tag, uint64_t ignore) {
      Receive& receive = receives.emplace_back(Receive{tag, ignore});
      for (size_t i = 0; i < kLength && !receive.message; ++i) {
        if (taken[i] || (messages[i].tag | ignore) != (tag | ignore)) continue;
        taken[i] = true;
        receive.message = i;
      }
    };
    for (size_t i = 0; i < kLength; ++i) {
      const uint64_t tag = dice.Below(8);
      post(tag, dice.Below(2) == 0 ? 0 : dice.Below(8));
    }
    while (std::ranges::count(taken, false) > 0) post(0, 7);
  }

  std::vector<Message> messages;
  std::vector<Receive> receives;
};

size_t Largest(const Side& me) { return OutOfOrderSize(me.info, 20000); }

TRANSFER_TEST(Model, TagMatching) {
  const auto sender = [&](Side& me) {
    for (uint64_t number = 0; number < kProgramsPerRun; ++number) {
      const MatchingProgram program(Dice(fabric, number), Largest(me));
      std::vector<void*> sends;
      for (const Message& message : program.messages) {
        sends.push_back(
            me->PostSend(me.peer, message.bytes, {.tag = message.tag}));
      }
      for (void* send : sends) me.Finish(send);
      me.Barrier();
    }
    me.ExpectQuiet();
  };
  const auto receiver = [&](Side& me) {
    for (uint64_t number = 0; number < kProgramsPerRun; ++number) {
      const MatchingProgram program(Dice(fabric, number), Largest(me));
      Dice timing(fabric, number);
      std::vector<void*> posted;
      for (const Receive& receive : program.receives) {
        if (timing.Below(4) == 0) me.self.ProgressFor(absl::Microseconds(200));
        posted.push_back(me->PostRecv({.tag = receive.tag,
                                       .ignore = receive.ignore,
                                       .size = Largest(me)}));
      }
      std::vector<void*> unmatched;
      for (size_t i = 0; i < posted.size(); ++i) {
        const std::optional<size_t> index = program.receives[i].message;
        if (!index) {
          unmatched.push_back(posted[i]);
          continue;
        }
        const Completion got = me.Finish(posted[i]);
        SCOPED_TRACE(absl::StrCat("program ", number, ", receive ", i));
        EXPECT_EQ(got.tag & 7, program.messages[*index].tag);
        EXPECT_TRUE(SameBytes(got.bytes, program.messages[*index].bytes));
      }
      for (void* context : unmatched) {
        ASSERT_EQ(me->Post([&] { return fi_cancel(&me.ep->fid, context); }), 0);
        EXPECT_EQ(me->Await(context).error, FI_ECANCELED);
      }
      me.Barrier();
    }
    me.ExpectQuiet();
  };
  pair({.caps = FI_TAGGED,
        .order = FI_ORDER_SAS,
        .depth = 2 * MatchingProgram::kLength},
       sender, receiver);
}

// The model is a string. The accesses of a round are in flight together, each
// in a lane of its own, so their order does not matter.
TRANSFER_TEST(Model, RemoteMemory) {
  constexpr size_t kLanes = 6;
  constexpr size_t kLaneSize = 1000;
  constexpr size_t kRounds = 12;
  pair(
      {.caps = FI_RMA},
      [&](Side& me) {
        const RemoteBuffer window = me.Remote("window");
        std::string model(kLanes * kLaneSize, '\0');
        Dice dice(fabric, 0);
        for (size_t round = 0; round < kRounds; ++round) {
          std::vector<std::pair<void*, std::string>> expected;
          for (size_t lane = 0; lane < kLanes; ++lane) {
            const size_t skipped = dice.Below(kLaneSize);
            const size_t size = 1 + dice.Below(kLaneSize - skipped);
            const size_t offset = lane * kLaneSize + skipped;
            if (dice.Below(2) == 0) {
              expected.emplace_back(me->PostRead(window.At(offset), size),
                                    model.substr(offset, size));
            } else {
              const std::string bytes = Pattern(size, dice.Below(100));
              model.replace(offset, size, bytes);
              expected.emplace_back(me->PostWrite(window.At(offset), bytes),
                                    "");
            }
          }
          for (const auto& [context, bytes] : expected) {
            EXPECT_TRUE(SameBytes(me.Finish(context).bytes, bytes))
                << "in round " << round;
          }
        }
        me.self.Publish("model", model);
        me.ExpectQuiet();
      },
      [&](Side& me) {
        Buffer& window = me->Expose("window", kLanes * kLaneSize);
        const std::string model = me.self.Fetch(me.peer_name, "model");
        EXPECT_TRUE(SameBytes(window.view(), model));
      });
}

}  // namespace
}  // namespace fisim::conformance
