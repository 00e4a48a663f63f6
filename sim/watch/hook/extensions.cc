#include "sim/watch/hook/extensions.h"

#include <unwind.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "sim/api/guard.h"
#include "sim/util/mutex.h"

namespace fisim::hook {
namespace {

// No table says how long it is, and no function what it takes. More than any
// has is copied and passed on, which the calling conventions make harmless.
constexpr size_t kTableWords = 64;
constexpr size_t kIntegerArguments = 16;
constexpr size_t kRealArguments = 8;
constexpr size_t kMostFunctions = 128;

using Word = void*;
using Table = std::array<Word, kTableWords>;

struct Extensions {
  util::Mutex mutex;
  absl::flat_hash_map<const void*, void*> exchanged ABSL_GUARDED_BY(mutex);
  absl::node_hash_map<void*, Table> tables
      ABSL_GUARDED_BY(mutex);  // By the provider's.
  std::array<Word, kMostFunctions> functions
      ABSL_GUARDED_BY(mutex){};  // Null once past the last.
};

Extensions& State() {
  static auto* const state = new Extensions;
  return *state;
}

template <typename T, size_t>
using Each = T;

template <typename Integers, typename Reals>
struct Stubs;

template <size_t... kInteger, size_t... kReal>
struct Stubs<std::index_sequence<kInteger...>, std::index_sequence<kReal...>> {
  using Function = Word (*)(Each<Word, kInteger>..., Each<double, kReal>...);

#ifdef __clang__
  [[clang::no_sanitize("function")]]
#endif
  [[gnu::noinline]] static Word
  Call(size_t index, std::array<Word, kIntegerArguments> words,
       Each<double, kReal>... reals) {
    Extensions& state = State();
    util::Hold hold(state.mutex);
    for (Word& word : words) {
      const auto found = state.exchanged.find(word);
      if (found != state.exchanged.end()) word = found->second;
    }
    const auto function = reinterpret_cast<Function>(state.functions[index]);
    hold.unlock();
    return function(words[kInteger]..., reals...);
  }

  // The arguments that its caller did not pass are words of that one's stack.
  template <size_t kIndex>
  [[gnu::no_sanitize_address]] static Word Stub(Each<Word, kInteger>... words,
                                                Each<double, kReal>... reals) {
    return Call(kIndex, {words...}, reals...);
  }
};

constexpr auto kStubs = []<size_t... kIndex>(std::index_sequence<kIndex...>) {
  using All = Stubs<std::make_index_sequence<kIntegerArguments>,
                    std::make_index_sequence<kRealArguments>>;
  return std::array{All::Stub<kIndex>...};
}
(std::make_index_sequence<kMostFunctions>());

bool IsFunction(Word word) {
  // The unwinder takes the address for one that a call returns to.
  return word != nullptr &&
         _Unwind_FindEnclosingFunction(static_cast<char*>(word) + 1) == word;
}

}  // namespace

void ExchangeInExtensions(const void* ours, void* real) {
  Extensions& state = State();
  const util::Hold hold(state.mutex);
  state.exchanged[ours] = real;
}

void EndExchange(const void* ours) {
  Extensions& state = State();
  const util::Hold hold(state.mutex);
  state.exchanged.erase(ours);
}

void* WrapExtension(void* ops) {
  Table table{};
  for (size_t i = 0; ops != nullptr && i < table.size(); ++i) {
    if (!api::TryMove(&table[i], static_cast<Word*>(ops) + i, sizeof(Word)))
      break;
  }
  // The first word may be the table's size, and any function may be missing.
  const auto first = table.begin() + (IsFunction(table[0]) ? 0 : 1);
  const auto end = std::find_if(first, table.end(), [](Word word) {
    return word != nullptr && !IsFunction(word);
  });
  if (std::none_of(first, end, IsFunction)) return ops;

  Extensions& state = State();
  const util::Hold hold(state.mutex);
  for (Word& function : std::span(first, end)) {
    if (function == nullptr) continue;
    const auto slot = std::ranges::find_if(state.functions, [&](Word taken) {
      return taken == function || taken == nullptr;
    });
    if (slot == state.functions.end()) return nullptr;
    *slot = std::exchange(
        function,
        reinterpret_cast<Word>(kStubs[slot - state.functions.begin()]));
  }
  Table& copy = state.tables[ops];
  // Another thread may be calling through it.
  if (copy != table) copy = table;
  state.exchanged[&copy] = ops;
  return &copy;
}

}  // namespace fisim::hook
