// Every form of the calls of fi_rma(3), and the regions of fi_mr(3) that guard
// their targets.

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/conformance/harness.h"

namespace fisim::conformance {
namespace {

constexpr uint64_t kData = 0x12345678;
constexpr size_t kMargin = 8;

enum class Form : uint8_t { kPlain, kVector, kMsg };

Segments Split(Side& me, Form form, const std::string& bytes) {
  const size_t limit = form == Form::kPlain ? 1 : me.info.tx_attr->iov_limit;
  return {me.endpoint, bytes, std::clamp<size_t>(bytes.size(), 1, limit),
          Segments::Use::kRma};
}

// `size` bytes at `remote`, in as many pieces as the provider takes.
std::vector<fi_rma_iov> Pieces(const Side& me, const RemoteBuffer& remote,
                               size_t size) {
  const size_t count =
      std::clamp<size_t>(size, 1, me.info.tx_attr->rma_iov_limit);
  std::vector<fi_rma_iov> pieces;
  for (size_t i = 0; i < count; ++i) {
    const size_t begin = size * i / count;
    pieces.push_back(
        {remote.address + begin, size * (i + 1) / count - begin, remote.key});
  }
  return pieces;
}

// `direction` is FI_READ or FI_WRITE.
Completion Access(Side& me, uint64_t direction, Form form, Segments& local,
                  const RemoteBuffer& remote, size_t size) {
  const std::vector<fi_rma_iov> pieces = Pieces(me, remote, size);
  const bool reads = direction == FI_READ;
  return me.Do([&](void* context) {
    if (form == Form::kMsg) {
      const fi_msg_rma msg = {local.iov(), local.desc(),  local.count(),
                              remote.peer, pieces.data(), pieces.size(),
                              context};
      return reads ? fi_readmsg(me.ep, &msg, FI_COMPLETION)
                   : fi_writemsg(me.ep, &msg,
                                 FI_COMPLETION | FI_DELIVERY_COMPLETE);
    }
    if (form == Form::kVector) {
      return (reads ? fi_readv : fi_writev)(
          me.ep, local.iov(), local.desc(), local.count(), remote.peer,
          remote.address, remote.key, context);
    }
    void* base = local.iov()->iov_base;
    return reads ? fi_read(me.ep, base, size, *local.desc(), remote.peer,
                           remote.address, remote.key, context)
                 : fi_write(me.ep, base, size, *local.desc(), remote.peer,
                            remote.address, remote.key, context);
  });
}

std::vector<size_t> Sizes(const Side& me) {
  std::vector<size_t> sizes = InterestingSizes(me.info);
  std::erase(sizes, 0);
  return sizes;
}

void WriteEachSize(const Pair& pair, Form form) {
  pair(
      {.caps = FI_RMA, .tx_flags = FI_DELIVERY_COMPLETE},
      [&](Side& me) {
        const RemoteBuffer window = me.Remote("window").At(kMargin);
        for (const size_t size : Sizes(me)) {
          Segments from = Split(me, form, Pattern(size, size));
          EXPECT_TRUE(
              HasFlags(Access(me, FI_WRITE, form, from, window, size).flags,
                       FI_RMA | FI_WRITE));
          me.Barrier();
          me.Barrier();
        }
      },
      [&](Side& me) {
        Buffer& window =
            me->Expose("window", std::ranges::max(Sizes(me)) + 2 * kMargin);
        std::string expected(window.size(), '\0');
        for (const size_t size : Sizes(me)) {
          me.Barrier();
          expected.replace(kMargin, size, Pattern(size, size));
          EXPECT_TRUE(SameBytes(window.view(), expected)) << size << " bytes";
          me.Barrier();
        }
        me.ExpectQuiet();
      });
}

void ReadEachSize(const Pair& pair, Form form) {
  const auto contents = [](const Side& me) {
    return Pattern(std::ranges::max(Sizes(me)) + kMargin);
  };
  pair(
      {.caps = FI_RMA},
      [&](Side& me) {
        me.Barrier();
        const RemoteBuffer window = me.Remote("window").At(kMargin);
        for (const size_t size : Sizes(me)) {
          Segments into = Split(me, form, std::string(size, '\0'));
          EXPECT_TRUE(
              HasFlags(Access(me, FI_READ, form, into, window, size).flags,
                       FI_RMA | FI_READ));
          EXPECT_TRUE(
              SameBytes(into.Gather(), contents(me).substr(kMargin, size)));
        }
      },
      [&](Side& me) {
        const std::string bytes = contents(me);
        bytes.copy(me->Expose("window", bytes.size()).data(), bytes.size());
        me.Barrier();
      });
}

TRANSFER_TEST(Rma, Write) { WriteEachSize(pair, Form::kPlain); }
TRANSFER_TEST(Rma, WriteVector) { WriteEachSize(pair, Form::kVector); }
TRANSFER_TEST(Rma, WriteMsg) { WriteEachSize(pair, Form::kMsg); }
TRANSFER_TEST(Rma, Read) { ReadEachSize(pair, Form::kPlain); }
TRANSFER_TEST(Rma, ReadVector) { ReadEachSize(pair, Form::kVector); }
TRANSFER_TEST(Rma, ReadMsg) { ReadEachSize(pair, Form::kMsg); }

TRANSFER_TEST(Rma, InjectWrite) {
  pair(
      {.caps = FI_RMA, .inject_size = 8},
      [](Side& me) {
        const RemoteBuffer to = me.Remote("window");
        std::string bytes = "injected";
        me.Start([&](void*) {
          return fi_inject_write(me.ep, bytes.data(), bytes.size(), to.peer,
                                 to.address, to.key);
        });
        bytes = "changed!";
        me.Barrier();
        me.ExpectQuiet();
      },
      [](Side& me) {
        Buffer& window = me->Expose("window", 8);
        me.self.Await("the write", [&] { return window.view() == "injected"; });
        me.Barrier();
      });
}

// The target's entry shows that the bytes are there.
void WriteWithData(const Pair& pair,
                   const std::function<void(Side&, RemoteBuffer)>& write,
                   uint64_t more_caps = 0) {
  pair(
      {.caps = FI_MSG | FI_RMA | more_caps,
       .inject_size = 8,
       .cq_data_size = 4},
      [&](Side& me) {
        me.Barrier();
        write(me, me.Remote("window"));
      },
      [](Side& me) {
        Buffer& window = me->Expose("window", 8);
        me->ExpectWriteData();
        me.Barrier();
        const Completion got = me->AwaitRx();
        EXPECT_EQ(got.error, 0);
        EXPECT_TRUE(HasFlags(got.flags, FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA));
        EXPECT_EQ(got.data, kData);
        EXPECT_EQ(window.view(), "withdata");
      });
}

TRANSFER_TEST(Rma, WriteData) {
  WriteWithData(pair, [](Side& me, const RemoteBuffer& to) {
    Buffer& from = me->NewBuffer("withdata");
    me.Do([&](void* context) {
      return fi_writedata(me.ep, from.data(), from.size(), from.desc(), kData,
                          to.peer, to.address, to.key, context);
    });
  });
}

TRANSFER_TEST(Rma, WriteDataInjected) {
  WriteWithData(pair, [](Side& me, const RemoteBuffer& to) {
    me.Start([&](void*) {
      return fi_inject_writedata(me.ep, "withdata", 8, kData, to.peer,
                                 to.address, to.key);
    });
  });
}

void WriteWithDataFlag(Side& me, const RemoteBuffer& to) {
  me->Write(to, "withdata", {.data = kData, .flags = 0});
}

TRANSFER_TEST(Rma, WriteDataFlag) { WriteWithData(pair, WriteWithDataFlag); }
TRANSFER_TEST(Rma, CqDataUnderRmaEvent) {
  WriteWithData(pair, WriteWithDataFlag, FI_RMA_EVENT);
}

// A message that is ordered after a write shows that the write has landed.
void WriteThenSend(const Pair& pair, const Needs& needs, uint64_t send_flags) {
  pair(
      needs,
      [&](Side& me) {
        void* write =
            me->PostWrite(me.Remote("window"), Pattern(1000), {.flags = 0});
        me->Send(me.peer, "written", {.flags = send_flags});
        me.Finish(write);
      },
      [](Side& me) {
        Buffer& window = me->Expose("window", 1000);
        me->Recv();
        EXPECT_TRUE(SameBytes(window.view(), Pattern(1000)));
      });
}

TRANSFER_TEST(Rma, ASendFollowsAWriteUnderSendAfterWrite) {
  WriteThenSend(pair, {.caps = FI_MSG | FI_RMA, .order = FI_ORDER_SAW}, 0);
}
TRANSFER_TEST(Rma, AFencedSendFollowsAWrite) {
  WriteThenSend(pair, {.caps = FI_MSG | FI_RMA | FI_FENCE}, FI_FENCE);
}

TRANSFER_TEST(Rma, OrderedWritesAndReadsSeeTheLastWrite) {
  pair(
      {.caps = FI_RMA,
       .order = FI_ORDER_WAW | FI_ORDER_RAW,
       .hints =
           [](fi_info& hints) {
             hints.ep_attr->max_order_waw_size = 8;
             hints.ep_attr->max_order_raw_size = 8;
           }},
      [](Side& me) {
        const RemoteBuffer window = me.Remote("window");
        std::vector<void*> writes;
        for (const char* text : {"one", "two", "end"}) {
          writes.push_back(me->PostWrite(window, text, {.flags = 0}));
        }
        EXPECT_EQ(me->Read(window, 3), "end");
        for (void* write : writes) me.Finish(write);
      },
      [](Side& me) { me->Expose("window", 3); });
}

// The initiator's access must fail, and leave the target's memory alone.
void ExpectRefused(const Pair& pair, uint64_t access,
                   const std::function<void*(Side&, RemoteBuffer)>& post,
                   bool deregister = false) {
  pair(
      // A prefix would be part of the region.
      {.caps = FI_RMA,
       .hints = [](fi_info& hints) { hints.mode &= ~FI_MSG_PREFIX; }},
      [&](Side& me) {
        me.Barrier();
        EXPECT_NE(me->Await(post(me, me.Remote("window"))).error, 0);
        me.Barrier();
      },
      [&](Side& me) {
        Buffer& window = me->Expose("window", 16, access);
        if (deregister) me->Deregister(window);
        me.Barrier();
        me.Barrier();
        EXPECT_EQ(window.view(), std::string(16, '\0'));
      });
}

void* PostWrite(Side& me, const RemoteBuffer& to) {
  return me->PostWrite(to, "12345678");
}
void* PostRead(Side& me, const RemoteBuffer& from) {
  return me->PostRead(from, 8);
}
constexpr uint64_t kReadWrite = FI_REMOTE_READ | FI_REMOTE_WRITE;

CONFORMANCE_TEST(Rma, RefusesAnUnknownKey) {
  fabric.Suppress("rma-bad-key");
  fabric.Suppress("raw-key-misuse");
  ExpectRefused(pair, kReadWrite, [](Side& me, RemoteBuffer to) {
    to.key ^= 0x5555;
    return PostWrite(me, to);
  });
}

CONFORMANCE_TEST(Rma, RefusesAClosedRegion) {
  fabric.Suppress("rma-bad-key");
  ExpectRefused(pair, kReadWrite, PostWrite, /*deregister=*/true);
}

CONFORMANCE_TEST(Rma, RefusesAWriteOneBytePastTheEnd) {
  fabric.Suppress("rma-out-of-bounds");
  ExpectRefused(pair, kReadWrite, [](Side& me, const RemoteBuffer& to) {
    return PostWrite(me, to.At(9));
  });
}

CONFORMANCE_TEST(Rma, RefusesAReadOneBytePastTheEnd) {
  fabric.Suppress("rma-out-of-bounds");
  ExpectRefused(pair, kReadWrite, [](Side& me, const RemoteBuffer& from) {
    return PostRead(me, from.At(9));
  });
}

CONFORMANCE_TEST(Rma, RefusesAWriteOneByteBeforeTheStart) {
  fabric.Suppress("rma-out-of-bounds");
  ExpectRefused(pair, kReadWrite, [](Side& me, RemoteBuffer to) {
    --to.address;
    return PostWrite(me, to);
  });
}

CONFORMANCE_TEST(Rma, RefusesAWriteToAReadOnlyRegion) {
  fabric.Suppress("rma-access-denied");
  ExpectRefused(pair, FI_REMOTE_READ, PostWrite);
}

CONFORMANCE_TEST(Rma, RefusesAReadOfAWriteOnlyRegion) {
  fabric.Suppress("rma-access-denied");
  ExpectRefused(pair, FI_REMOTE_WRITE, PostRead);
}

const Needs kOwnKeys = {
    .caps = FI_RMA, .plain_memory = true, .hints = [](fi_info& hints) {
      hints.domain_attr->mr_mode = 0;
    }};

CONFORMANCE_TEST(Region, KeepsTheRequestedKeyWhichMustBeFree) {
  fabric.Suppress("mr-key-conflict");
  Solo(fabric, [](Rank& self) {
    const Domain domain(self, kOwnKeys);
    char memory[16];
    const auto reg = [&](fid_mr** out) {
      return fi_mr_reg(domain.domain.get(), memory, sizeof memory,
                       FI_REMOTE_WRITE, 0, 77, 0, out, nullptr);
    };
    Owned<fid_mr> region = Own<fid_mr>(self, "fi_mr_reg", reg);
    EXPECT_EQ(fi_mr_key(region.get()), 77);
    fid_mr* second = nullptr;
    EXPECT_EQ(reg(&second), -FI_ENOKEY);
    region.reset();
    EXPECT_EQ(fi_mr_key(Own<fid_mr>(self, "fi_mr_reg", reg).get()), 77);
  });
}

CONFORMANCE_TEST(Region, AVectorIsOneRangeOfOffsets) {
  Needs needs = kOwnKeys;
  needs.hints = [](fi_info& hints) {
    hints.domain_attr->mr_mode = 0;
    hints.domain_attr->mr_iov_limit = 2;
  };
  pair(
      needs,
      [](Side& me) {
        me.Barrier();
        me->Write({.peer = me.peer, .address = 2, .key = 4242}, "abcd");
        me.Barrier();
      },
      [](Side& me) {
        std::string memory = "............";
        const iovec iov[] = {{&memory[8], 4}, {memory.data(), 4}};
        const auto region =
            Own<fid_mr>(me.self, "fi_mr_regv", [&](fid_mr** out) {
              return fi_mr_regv(me->domain(), iov, 2, FI_REMOTE_WRITE, 0, 4242,
                                0, out, nullptr);
            });
        me.Barrier();
        me.Barrier();
        EXPECT_EQ(memory, "cd........ab");
      });
}

CONFORMANCE_TEST(Region, RegistersFromAttributes) {
  pair(
      kOwnKeys,
      [](Side& me) {
        me.Barrier();
        EXPECT_EQ(me->Read({.peer = me.peer, .address = 3, .key = 4243}, 4),
                  "3456");
        me.Barrier();
      },
      [](Side& me) {
        std::string memory = "0123456789";
        const iovec iov = {memory.data(), memory.size()};
        fi_mr_attr attr = {};
        attr.mr_iov = &iov;
        attr.iov_count = 1;
        attr.access = FI_REMOTE_READ;
        attr.requested_key = 4243;
        attr.context = &memory;
        const auto region =
            Own<fid_mr>(me.self, "fi_mr_regattr", [&](fid_mr** out) {
              return fi_mr_regattr(me->domain(), &attr, 0, out);
            });
        EXPECT_EQ(region->fid.context, &memory);
        me.Barrier();
        me.Barrier();
      });
}

}  // namespace
}  // namespace fisim::conformance
