// The calls of fi_atomic(3), and every operation on every datatype against a
// reference that is written from that page's formulas.

#include <algorithm>
#include <complex>
#include <cstring>
#include <iterator>
#include <set>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/conformance/harness.h"

namespace fisim::conformance {
namespace {

enum class Family : uint8_t { kBase, kFetch, kCompare };

std::vector<fi_op> OpsOf(Family family) {
  if (family == Family::kCompare) {
    return {FI_CSWAP,    FI_CSWAP_NE, FI_CSWAP_LE, FI_CSWAP_LT,
            FI_CSWAP_GE, FI_CSWAP_GT, FI_MSWAP};
  }
  std::vector ops = {FI_MIN, FI_MAX,  FI_SUM,  FI_PROD, FI_LOR,         FI_LAND,
                     FI_BOR, FI_BAND, FI_LXOR, FI_BXOR, FI_ATOMIC_WRITE};
  if (family == Family::kFetch) ops.push_back(FI_ATOMIC_READ);
  return ops;
}

template <typename T>
constexpr bool kComplex = requires(T value) {
  value.imag();
};
template <typename T>
constexpr bool kInteger = !kComplex<T> && !std::is_floating_point_v<T>;

// What the target becomes; nothing if the operation has no meaning for T.
template <typename T>
std::optional<T> Reference(fi_op op, T addr, T buf, T compare) {
  const auto truth = [](bool value) { return value ? T(1) : T(0); };
  const T zero = T(0);
  if (op == FI_SUM) return T(addr + buf);
  if (op == FI_PROD) return T(addr * buf);
  if (op == FI_LOR) return truth(addr != zero || buf != zero);
  if (op == FI_LAND) return truth(addr != zero && buf != zero);
  if (op == FI_LXOR) return truth((addr != zero) != (buf != zero));
  if (op == FI_ATOMIC_READ) return addr;
  if (op == FI_ATOMIC_WRITE) return buf;
  if (op == FI_CSWAP) return compare == addr ? buf : addr;
  if (op == FI_CSWAP_NE) return compare != addr ? buf : addr;
  if constexpr (!kComplex<T>) {
    if (op == FI_MIN) return buf < addr ? buf : addr;
    if (op == FI_MAX) return buf > addr ? buf : addr;
    if (op == FI_CSWAP_LE) return compare <= addr ? buf : addr;
    if (op == FI_CSWAP_LT) return compare < addr ? buf : addr;
    if (op == FI_CSWAP_GE) return compare >= addr ? buf : addr;
    if (op == FI_CSWAP_GT) return compare > addr ? buf : addr;
  }
  if constexpr (kInteger<T>) {
    if (op == FI_BOR) return T(addr | buf);
    if (op == FI_BAND) return T(addr & buf);
    if (op == FI_BXOR) return T(addr ^ buf);
    if (op == FI_MSWAP) return T((buf & compare) | (addr & ~compare));
  }
  return std::nullopt;
}

// Equal, less, greater, zero and negative operands. A negative one fills every
// byte of an integer, and tells signed from unsigned.
struct Row {
  int addr, buf, compare;
};
constexpr Row kRows[] = {{6, 3, 6},  {0, 5, 2}, {-3, 7, 4},
                         {9, 0, -2}, {0, 0, 0}, {5, -4, 1}};
constexpr size_t kRowCount = std::size(kRows);
// Room for the rows of the widest type.
constexpr size_t kSlotSize = kRowCount * sizeof(std::complex<long double>);

template <typename T>
T Value(int number) {
  if constexpr (kComplex<T>) {
    using Part = typename T::value_type;
    return T(Part(number), Part(number) / 4);
  } else if constexpr (kInteger<T>) {
    return T(number);
  } else {
    return T(number) / 2;
  }
}

// The reference, for arrays of one datatype.
struct Datatype {
  template <typename T>
  static Datatype Of(fi_datatype id) {
    return {
        id,
        [](fi_op op) { return Reference<T>(op, T(), T(), T()).has_value(); },
        [](int Row::*column, char* out) {
          for (size_t i = 0; i < kRowCount; ++i) {
            const T value = Value<T>(kRows[i].*column);
            std::memcpy(out + i * sizeof(T), &value, sizeof(T));
          }
        },
        [](fi_op op, size_t row, const char* array) {
          T actual;
          std::memcpy(&actual, array + row * sizeof(T), sizeof(T));
          const auto [addr, buf, compare] = kRows[row];
          return actual == Reference(op, Value<T>(addr), Value<T>(buf),
                                     Value<T>(compare));
        }};
  }

  fi_datatype id;
  bool (*defines)(fi_op);
  void (*fill)(int Row::*column, char* out);
  bool (*holds_result)(fi_op, size_t row, const char* array);
};

std::vector<Datatype> Datatypes() {
  return {
    Datatype::Of<int8_t>(FI_INT8), Datatype::Of<uint8_t>(FI_UINT8),
        Datatype::Of<int16_t>(FI_INT16), Datatype::Of<uint16_t>(FI_UINT16),
        Datatype::Of<int32_t>(FI_INT32), Datatype::Of<uint32_t>(FI_UINT32),
        Datatype::Of<int64_t>(FI_INT64), Datatype::Of<uint64_t>(FI_UINT64),
        Datatype::Of<float>(FI_FLOAT), Datatype::Of<double>(FI_DOUBLE),
        Datatype::Of<long double>(FI_LONG_DOUBLE),
        Datatype::Of<std::complex<float>>(FI_FLOAT_COMPLEX),
        Datatype::Of<std::complex<double>>(FI_DOUBLE_COMPLEX),
        Datatype::Of<std::complex<long double>>(FI_LONG_DOUBLE_COMPLEX),
#if FI_MAJOR_VERSION > 1 || FI_MINOR_VERSION >= 17
        Datatype::Of<__int128>(FI_INT128),
        Datatype::Of<unsigned __int128>(FI_UINT128),
#endif
  };
}

struct Slot {
  Datatype type;
  fi_op op;
  size_t offset;

  std::string Name() const {
    const std::string op_name = fi_tostr(&op, FI_TYPE_ATOMIC_OP);
    return absl::StrCat(op_name, " on ",
                        fi_tostr(&type.id, FI_TYPE_ATOMIC_TYPE));
  }
};

std::vector<Slot> SlotsOf(Family family) {
  std::vector<Slot> slots;
  for (const Datatype& type : Datatypes()) {
    for (const fi_op op : OpsOf(family)) {
      if (type.defines(op))
        slots.push_back({type, op, slots.size() * kSlotSize});
    }
  }
  return slots;
}

// How many rows one call may carry; 0 if the pair is not offered.
size_t RowsOffered(const Side& me, Family family, fi_datatype type, fi_op op) {
  const auto valid = family == Family::kBase    ? fi_atomicvalid
                     : family == Family::kFetch ? fi_fetch_atomicvalid
                                                : fi_compare_atomicvalid;
  size_t count = 0;
  return valid(me.ep, type, op, &count) == 0 ? std::min(count, kRowCount) : 0;
}

enum class Form : uint8_t { kPlain, kVector, kMsg };

struct Operands {
  Buffer& buf;
  Buffer& compare;
  Buffer& result;
};

ssize_t PostAtomic(Side& me, Family family, Form form, const Slot& slot,
                   size_t count, const Operands& with, const RemoteBuffer& at,
                   void* context) {
  const fi_datatype type = slot.type.id;
  const fi_ioc buf = {with.buf.data(), count};
  const fi_ioc compare = {with.compare.data(), count};
  fi_ioc result = {with.result.data(), count};
  void* desc = with.buf.desc();
  void* compare_desc = with.compare.desc();
  void* result_desc = with.result.desc();
  const fi_rma_ioc remote = {at.address, count, at.key};
  const fi_msg_atomic msg = {&buf, &desc, 1,       at.peer, &remote,
                             1,    type,  slot.op, context};
  constexpr uint64_t kFlags = FI_COMPLETION | FI_DELIVERY_COMPLETE;
  if (family == Family::kBase) {
    if (form == Form::kMsg) return fi_atomicmsg(me.ep, &msg, kFlags);
    return form == Form::kVector
               ? fi_atomicv(me.ep, &buf, &desc, 1, at.peer, at.address, at.key,
                            type, slot.op, context)
               : fi_atomic(me.ep, buf.addr, count, desc, at.peer, at.address,
                           at.key, type, slot.op, context);
  }
  if (family == Family::kFetch) {
    if (form == Form::kMsg) {
      return fi_fetch_atomicmsg(me.ep, &msg, &result, &result_desc, 1, kFlags);
    }
    return form == Form::kVector
               ? fi_fetch_atomicv(me.ep, &buf, &desc, 1, &result, &result_desc,
                                  1, at.peer, at.address, at.key, type, slot.op,
                                  context)
               : fi_fetch_atomic(me.ep, buf.addr, count, desc, result.addr,
                                 result_desc, at.peer, at.address, at.key, type,
                                 slot.op, context);
  }
  if (form == Form::kMsg) {
    return fi_compare_atomicmsg(me.ep, &msg, &compare, &compare_desc, 1,
                                &result, &result_desc, 1, kFlags);
  }
  return form == Form::kVector
             ? fi_compare_atomicv(me.ep, &buf, &desc, 1, &compare,
                                  &compare_desc, 1, &result, &result_desc, 1,
                                  at.peer, at.address, at.key, type, slot.op,
                                  context)
             : fi_compare_atomic(me.ep, buf.addr, count, desc, compare.addr,
                                 compare_desc, result.addr, result_desc,
                                 at.peer, at.address, at.key, type, slot.op,
                                 context);
}

// Each pair works on a slot of its own, and the forms of call take turns.
void CheckEveryPair(const Pair& pair, Family family) {
  const std::vector<Slot> slots = SlotsOf(family);
  const auto initiator = [&](Side& me) {
    const RemoteBuffer window = me.Remote("window");
    const Operands with = {me->NewBuffer(kSlotSize), me->NewBuffer(kSlotSize),
                           me->NewBuffer(kSlotSize)};
    me.Barrier();
    int done = 0;
    for (const Slot& slot : slots) {
      const size_t rows = RowsOffered(me, family, slot.type.id, slot.op);
      if (rows == 0) continue;
      slot.type.fill(&Row::buf, with.buf.data());
      slot.type.fill(&Row::compare, with.compare.data());
      std::fill_n(with.result.data(), kSlotSize, 0x55);
      const auto form = static_cast<Form>(done++ % 3);
      const Completion got = me.Do([&](void* context) {
        return PostAtomic(me, family, form, slot, rows, with,
                          window.At(slot.offset), context);
      });
      ASSERT_TRUE(HasFlags(got.flags, FI_ATOMIC));
      for (size_t row = 0; row < rows && family != Family::kBase; ++row) {
        EXPECT_TRUE(
            slot.type.holds_result(FI_ATOMIC_READ, row, with.result.data()))
            << slot.Name() << " fetched a wrong row " << row;
      }
    }
    EXPECT_GT(done, 0);
    me.Barrier();
  };
  const auto target = [&](Side& me) {
    char* window = me->Expose("window", slots.size() * kSlotSize).data();
    for (const Slot& slot : slots)
      slot.type.fill(&Row::addr, window + slot.offset);
    me.Barrier();
    me.Barrier();
    for (const Slot& slot : slots) {
      const size_t rows = RowsOffered(me, family, slot.type.id, slot.op);
      for (size_t row = 0; row < kRowCount; ++row) {
        EXPECT_TRUE(slot.type.holds_result(
            row < rows ? slot.op : FI_ATOMIC_READ, row, window + slot.offset))
            << slot.Name() << " left a wrong row " << row;
      }
    }
  };
  pair({.caps = FI_ATOMIC, .tx_flags = FI_DELIVERY_COMPLETE}, initiator,
       target);
}

TRANSFER_TEST(Atomic, EveryBasePair) { CheckEveryPair(pair, Family::kBase); }
TRANSFER_TEST(Atomic, EveryFetchPair) { CheckEveryPair(pair, Family::kFetch); }
TRANSFER_TEST(Atomic, EveryComparePair) {
  CheckEveryPair(pair, Family::kCompare);
}

CONFORMANCE_TEST(Atomic, TheDefaultProfileOffersEveryMeaningfulPair) {
  OwnProfile(fabric);
  pair(
      {.caps = FI_ATOMIC},
      [](Side& me) {
        for (const Family family :
             {Family::kBase, Family::kFetch, Family::kCompare}) {
          for (const Datatype& type : Datatypes()) {
            for (const fi_op op : OpsOf(family)) {
              EXPECT_EQ(RowsOffered(me, family, type.id, op) > 0,
                        type.defines(op))
                  << Slot{type, op}.Name();
            }
          }
        }
        EXPECT_EQ(RowsOffered(me, Family::kBase, FI_INT32, FI_CSWAP), 0);
        EXPECT_EQ(RowsOffered(me, Family::kBase, FI_INT32, FI_ATOMIC_READ), 0);
        EXPECT_EQ(RowsOffered(me, Family::kCompare, FI_INT32, FI_SUM), 0);
      },
      [](Side&) {});
}

CONFORMANCE_TEST(Atomic, TheQueryAgreesWithTheValidCall) {
  pair(
      {.caps = FI_ATOMIC},
      [](Side& me) {
        fi_atomic_attr attr = {};
        RequireOffered(me.self,
                       fi_query_atomic(me->domain(), FI_UINT32, FI_SUM, &attr,
                                       FI_FETCH_ATOMIC),
                       "fi_query_atomic");
        size_t count = 0;
        ASSERT_EQ(fi_fetch_atomicvalid(me.ep, FI_UINT32, FI_SUM, &count), 0);
        EXPECT_EQ(attr.count, count);
        EXPECT_EQ(attr.size, 4);
        EXPECT_LT(fi_query_atomic(me->domain(), FI_FLOAT, FI_BOR, &attr, 0), 0);
      },
      [](Side&) {});
}

uint64_t Load(const Buffer& buffer) {
  uint64_t value = 0;
  std::memcpy(&value, buffer.data(), sizeof value);
  return value;
}

TRANSFER_TEST(Atomic, Inject) {
  pair(
      {.caps = FI_ATOMIC, .inject_size = 8},
      [](Side& me) {
        me.self.fabric().Require(
            RowsOffered(me, Family::kBase, FI_UINT64, FI_SUM) != 0,
            "it has no FI_SUM that does not fetch");
        const RemoteBuffer to = me.Remote("sum");
        for (uint64_t term = 1; term <= 4; ++term) {
          me.Start([&](void*) {
            return fi_inject_atomic(me.ep, &term, 1, to.peer, to.address,
                                    to.key, FI_UINT64, FI_SUM);
          });
        }
        me.Barrier();
        me.ExpectQuiet();
      },
      [](Side& me) {
        Buffer& sum = me->Expose("sum", 8);
        me.self.Await("the sum", [&] { return Load(sum) == 10; });
        me.Barrier();
      });
}

CONFORMANCE_TEST(Atomic, ConcurrentFetchAddsGiveDistinctTickets) {
  constexpr int kRanks = 3;
  constexpr int kEach = 5;
  fabric.Ranks(kRanks, [](Rank& self) {
    Endpoint& endpoint = self.Open(Needs{.caps = FI_ATOMIC}.Options());
    if (self.index() == 0) {
      endpoint.Expose("next", 8);
      for (int i = 1; i < kRanks; ++i) endpoint.Peer(self.NameOf(i));
    }
    const RemoteBuffer next = endpoint.Remote("rank0", "next");
    self.Barrier();
    Buffer& one = endpoint.NewBuffer(8);
    const uint64_t increment = 1;
    std::memcpy(one.data(), &increment, sizeof increment);
    Buffer& ticket = endpoint.NewBuffer(8);
    uint64_t mine = 0;  // A bit for each ticket.
    for (int i = 0; i < kEach; ++i) {
      void* context = endpoint.NewContext();
      ASSERT_EQ(endpoint.Post([&] {
        return fi_fetch_atomic(endpoint.ep(), one.data(), 1, one.desc(),
                               ticket.data(), ticket.desc(), next.peer,
                               next.address, next.key, FI_UINT64, FI_SUM,
                               context);
      }),
                0);
      ASSERT_EQ(endpoint.Await(context).error, 0);
      mine |= uint64_t{1} << Load(ticket);
    }
    self.PublishValue("tickets", mine);
    uint64_t all = 0;
    for (int i = 0; i < kRanks; ++i) {
      all |= self.FetchValue<uint64_t>(self.NameOf(i), "tickets");
    }
    EXPECT_EQ(all, (uint64_t{1} << (kRanks * kEach)) - 1);
  });
}

}  // namespace
}  // namespace fisim::conformance
