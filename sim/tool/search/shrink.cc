#include "sim/tool/search/shrink.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/time/clock.h"

namespace fisim::search {
namespace {

using choice::Choice;
using choice::Choices;

// Up to this many choices, every pair of them is tried as well.
constexpr size_t kMostForPairs = 12;

class Shrinker {
 public:
  Shrinker(Choices choices, Reproduce reproduce, const ShrinkLimits& limits)
      : best_(std::move(choices)),
        reproduce_(reproduce),
        runs_left_(limits.runs),
        deadline_(absl::Now() + limits.time) {}

  Shrunk Run() && {
    Try({});
    for (size_t before = best_.size() + 1; best_.size() < before;) {
      before = best_.size();
      DropGroups(&Choice::site);
      DropGroups(&Choice::actor);
      DropRuns();
      LowerAnswers();
      if (best_.size() == before) TryPairs();
    }
    return {std::move(best_), !stopped_};
  }

 private:
  bool Try(const Choices& candidate) {
    if (stopped_ || candidate == best_ ||
        !tried_.insert(choice::FormatPin(candidate)).second) {
      return false;
    }
    --runs_left_;
    std::optional<Choices> taken = reproduce_(candidate);
    stopped_ = runs_left_ == 0 || absl::Now() > deadline_;
    if (!taken) return false;
    best_ = *std::move(taken);
    return true;
  }

  // Most failures need one or two kinds of choice, on one or two objects.
  template <typename Key>
  void DropGroups(Key Choice::*key) {
    std::set<Key> keys;
    for (const Choice& choice : best_) keys.insert(choice.*key);
    for (const Key& doomed : keys) {
      if (stopped_) return;
      Choices rest = best_;
      std::erase_if(rest, [&](const Choice& c) { return c.*key == doomed; });
      Try(rest);
    }
  }

  // Later choices go first, since dropping one cannot disturb the earlier ones.
  void DropRuns() {
    for (size_t length = best_.size(); length > 1;) {
      length = (length + 1) / 2;
      for (size_t end = best_.size(); end > 0 && !stopped_;) {
        const size_t begin = end - std::min(end, length);
        Choices rest = best_;
        rest.erase(rest.begin() + begin, rest.begin() + end);
        Try(rest);
        end = std::min(begin, best_.size());
      }
    }
  }

  void LowerAnswers() {
    for (size_t i = 0; i < best_.size() && !stopped_; ++i) {
      if (best_[i].site == choice::Site::kFaultFires) continue;
      for (uint64_t answer = 1; i < best_.size() && answer < best_[i].answer;
           answer *= 2) {
        Choices lower = best_;
        lower[i].answer = answer;
        if (Try(lower)) break;
      }
    }
  }

  // Two choices may cancel out, so that neither can go alone.
  void TryPairs() {
    if (best_.size() > kMostForPairs || best_.size() < 3) return;
    const Choices all = best_;
    for (const Choice& only : all) {
      if (Try({only})) return;
    }
    for (size_t second = 1; second < all.size(); ++second) {
      for (size_t first = 0; first < second; ++first) {
        Choices rest = all;
        rest.erase(rest.begin() + second);
        rest.erase(rest.begin() + first);
        if (Try({all[first], all[second]}) || Try(rest)) return;
      }
    }
  }

  Choices best_;
  Reproduce reproduce_;
  uint64_t runs_left_;
  absl::Time deadline_;
  bool stopped_ = runs_left_ == 0;
  absl::flat_hash_set<std::string> tried_;
};

}  // namespace

Shrunk Shrink(Choices choices, Reproduce reproduce,
              const ShrinkLimits& limits) {
  return Shrinker(std::move(choices), reproduce, limits).Run();
}

}  // namespace fisim::search
