#include "shim/rank_state.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "shim/endpoint_state.h"
#include "sim/util/mutex.h"

namespace fisim::shim {

RankState::RankState(Case& run, int index, int incarnation)
    : case_(run), index_(index), incarnation_(incarnation) {}

RankState::~RankState() = default;

EndpointState& RankState::AddEndpoint() {
  auto endpoint = std::make_unique<EndpointState>(*this);
  const util::Hold lock(mutex_);
  (endpoints_.empty() ? first_ : endpoints_.back()->next)
      .store(endpoint.get(), std::memory_order_release);
  ++pollers_;
  return *endpoints_.emplace_back(std::move(endpoint));
}

Rank::ProgressHook RankState::AddHook(std::function<void()> progress) {
  auto hook = std::make_shared<std::function<void()>>(std::move(progress));
  const util::Hold lock(mutex_);
  pollers_ += 1 - static_cast<int>(std::erase_if(hooks_, [](const Hook& old) {
                return old.progress.expired();
              }));
  hooks_.push_back({pthread_self(), hook});
  has_hooks_ = true;
  return hook;
}

std::string RankState::NextKey(absl::string_view stem) {
  const util::Hold lock(mutex_);
  return absl::StrCat(stem, "/", keys_[std::string(stem)]++);
}

void RankState::Progress(const fid_cq* polled) {
  for (EndpointState* endpoint = first(); endpoint != nullptr;
       endpoint = endpoint->next.load(std::memory_order_acquire)) {
    endpoint->Progress(polled);
  }
  if (has_hooks_.load(std::memory_order_relaxed)) CallHooks();
}

void RankState::CallHooks() {
  util::Hold lock(mutex_);
  const std::vector<Hook> hooks = hooks_;
  lock.unlock();
  for (const Hook& hook : hooks) {
    if (pthread_equal(hook.thread, pthread_self()) == 0) continue;
    if (const auto progress = hook.progress.lock()) (*progress)();
  }
}

void RankState::Await(const schedule::Wait& wait,
                      absl::FunctionRef<bool()> done, const fid_cq* polled,
                      absl::Duration deadline) {
  schedule::Runner& runner = case_.runner();
  const absl::Cleanup restore = [&runner, outer = runner.SetWait(&wait)] {
    runner.SetWait(outer);
    runner.BeginPolls(0);
  };
  for (uint64_t round = 0;; ++round) {
    case_.LeaveIfOver();
    // Each has two CQs, and `done` may read two more.
    runner.BeginPolls(2 * pollers_.load(std::memory_order_relaxed) + 2);
    if (done()) return;
    Progress(polled);
    runner.Pause(round, deadline);
  }
}

std::string RankState::Fetch(absl::string_view rank, absl::string_view key,
                             const schedule::Wait& wait) {
  const int owner = case_.IndexOf(rank, {wait.file, wait.line});
  std::optional<std::string> value;
  Await(wait, [&] {
    value = case_.board().Find(index_, owner, key);
    return value.has_value();
  });
  return *std::move(value);
}

void RankState::CloseEndpoints() {
  for (EndpointState* endpoint = first(); endpoint != nullptr;
       endpoint = endpoint->next) {
    endpoint->handle().Close();
  }
}

void RankState::DiscardEndpoints() {
  for (EndpointState* endpoint = first(); endpoint != nullptr;
       endpoint = endpoint->next) {
    endpoint->CloseObjects();
  }
}

bool RankState::HoldsUtilityObjects() const {
  return std::ranges::any_of(endpoints_, [](const auto& endpoint) {
    return endpoint->fabric != nullptr &&
           absl::StrContains(
               absl::NullSafeStringView(endpoint->info->fabric_attr->prov_name),
               ';');
  });
}

}  // namespace fisim::shim
