// A network that carries nothing, for the tests of the runners.
#ifndef SIM_DECIDE_SCHEDULE_TEST_NETWORK_H_
#define SIM_DECIDE_SCHEDULE_TEST_NETWORK_H_

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>

#include "sim/decide/choice/chooser.h"
#include "sim/decide/schedule/runner.h"

namespace fisim::schedule {

class TestNetwork final : public Network {
 public:
  explicit TestNetwork(std::optional<uint64_t> seed = std::nullopt)
      : chooser_(seed) {}

  // Runs ranks named "a", "b" and so on, with the ids 1, 2 and so on.
  Ending Run(Runner& runner,
             std::initializer_list<std::function<void()>> ranks) {
    uint32_t id = 0;
    for (const auto& main : ranks) {
      const std::string name(1, static_cast<char>('a' + id));
      runner.Start(static_cast<RankId>(++id), name, main);
    }
    return runner.Run(*this);
  }

  void ApplyRankEvents() override {
    if (on_events) on_events();
  }
  absl::Duration Step() override { return absl::InfiniteDuration(); }
  bool calm() const override { return chooser_.calm(); }
  choice::ActorId Actor(absl::string_view name) override {
    return chooser_.Actor(name);
  }
  uint32_t Choose(const choice::Point& point, uint32_t n) override {
    return chooser_.Choose(point, n);
  }
  void OnHang() override {}
  void Halt() override {}

  std::function<void()> on_events;

 private:
  choice::Chooser chooser_;
};

}  // namespace fisim::schedule

#endif  // SIM_DECIDE_SCHEDULE_TEST_NETWORK_H_
