// Which atomics a provider says that it has.

#include <rdma/fi_atomic.h>

#include <string>

#include "absl/strings/str_cat.h"
#include "sim/fabric/profile/atomics.h"
#include "sim/fabric/profile/names.h"
#include "sim/fabric/profile/probe/pair.h"

namespace fisim::probe {
namespace {

using api::Kind;

// Zero if the provider lacks it.
size_t MostElements(const Side& side, Kind kind, fi_datatype type, fi_op op) {
  size_t count = 0;
  const auto valid = kind == Kind::kAtomic        ? fi_atomicvalid
                     : kind == Kind::kFetchAtomic ? fi_fetch_atomicvalid
                                                  : fi_compare_atomicvalid;
  return valid(side.ep(), type, op, &count) == 0 ? count : 0;
}

// Calls `visit` with each kind, datatype and operation of fi_atomic(3).
void ForEachAtomic(absl::FunctionRef<void(Kind, AtomicPair)> visit) {
  for (const Kind kind :
       {Kind::kAtomic, Kind::kFetchAtomic, Kind::kCompareAtomic}) {
    for (int op = FI_MIN; op <= FI_MSWAP; ++op) {
      for (int type = FI_INT8; type <= FI_UINT128; ++type) {
        const AtomicPair pair = {static_cast<fi_op>(op),
                                 static_cast<fi_datatype>(type)};
        if (profile::IsDefined(kind, pair.datatype, pair.op)) visit(kind, pair);
      }
    }
  }
}

Observation Pairs(const Target& target) {
  const Side side(target, {.caps = FI_MSG | FI_ATOMIC});
  Atomics found = {.datatypes = 0, .ops = 0, .fetch_ops = 0};
  int plain = 0;
  int fetching = 0;
  ForEachAtomic([&](Kind kind, AtomicPair pair) {
    if (MostElements(side, kind, pair.datatype, pair.op) == 0) return;
    ++(kind == Kind::kAtomic ? plain : fetching);
    (kind == Kind::kAtomic ? found.ops : found.fetch_ops) |= 1U << pair.op;
    found.datatypes |= 1U << pair.datatype;
  });
  std::string except;
  ForEachAtomic([&](Kind kind, AtomicPair pair) {
    if (kind != Kind::kAtomic && (found.fetch_ops >> pair.op & 1) != 0 &&
        (found.datatypes >> pair.datatype & 1) != 0 &&
        MostElements(side, kind, pair.datatype, pair.op) == 0) {
      absl::StrAppend(&except, " ", profile::NameOf(pair));
    }
  });
  return {absl::StrCat(plain, " plain, ", fetching, " fetching"),
          absl::StrCat(
              "atomics.datatypes=",
              JoinBits(profile::kDatatypeBitNames, found.datatypes),
              ",atomics.ops=", JoinBits(profile::kAtomicOpBitNames, found.ops),
              ",atomics.fetch_ops=",
              JoinBits(profile::kAtomicOpBitNames, found.fetch_ops),
              ",atomics.also=,atomics.except=", except)};
}

Observation Counts(const Target& target) {
  const Side side(target, {.caps = FI_MSG | FI_ATOMIC});
  const size_t sums = MostElements(side, Kind::kFetchAtomic, FI_UINT64, FI_SUM);
  const size_t swaps =
      MostElements(side, Kind::kCompareAtomic, FI_UINT64, FI_CSWAP);
  return {absl::StrCat(sums, " sums, ", swaps, " swaps"),
          sums == 1 ? "atomics.max_count=1"
                    : absl::StrCat("atomics.max_count=unlimited",
                                   ",max_atomic_size=", sums * 8,
                                   ",atomics.max_compare_size=", swaps * 8)};
}

constexpr Probe kProbes[] = {
    {"atomic_pairs", Pairs},
    {"atomic_words_at_once", Counts},
};

}  // namespace

std::span<const Probe> AtomicProbes() { return kProbes; }

}  // namespace fisim::probe
