// The one source of a run's decisions.
#ifndef SIM_CHOICE_CHOOSER_H_
#define SIM_CHOICE_CHOOSER_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/strings/string_view.h"
#include "sim/choice/site.h"

namespace fisim::choice {

// Not thread safe.
class Chooser {
 public:
  // With no seed, every answer is 0.
  explicit Chooser(std::optional<uint64_t> seed);
  ~Chooser();

  // Whether every answer will be 0, so that there is no need to ask.
  bool calm() const { return calm_; }

  ActorId Actor(absl::string_view name);

  // An answer from 0 to `n` - 1. Every streak of non-zero answers over the
  // attempts of one point ends.
  uint32_t Choose(const Point& point, uint32_t n);

 private:
  struct State;

  bool calm_;
  std::unique_ptr<State> state_;
};

}  // namespace fisim::choice

#endif  // SIM_CHOICE_CHOOSER_H_
