// How a case starts its ranks, and what it takes from their run.
#include "absl/strings/str_cat.h"
#include "shim/case.h"
#include "shim/rank_state.h"
#include "sim/schedule/os_threads.h"
#include "sim/schedule/scheduler.h"

namespace fisim::shim {
namespace {

constexpr absl::Duration kRealTimeHangAfter = absl::Seconds(30);

}  // namespace

const Outcome& Case::RunRanks() {
  if (ChangePlan("Run").ranks.empty()) Fail({}, "the case has no ranks");
  const int count = static_cast<int>(plan_.ranks.size());
  seats_.resize(count);
  for (int i = 0; i < count; ++i) seats_[i].id = static_cast<RankId>(i + 1);
  CreateRunner();
  if (simulated()) CreateSimulation();
  board_.emplace(count, peers_, [this](int rank) { Wake(rank); });
  for (int i = 0; i < count; ++i) {
    if (peers_ == nullptr || peers_->Hosts(i)) StartRank(i);
  }

  phase_ = Phase::kRunning;
  const schedule::Ending ending = runner_->Run(*this);
  phase_ = Phase::kEnded;
  Conclude(ending);
  ranks_passed_ = judge_.outcome().passed() && !judge_.over() &&
                  escape_.empty() && ending.how != schedule::Ending::kStopped;
  if (!ranks_passed_) {
    board_->Abort();
    Leave();
  }
  return judge_.outcome();
}

void Case::CreateRunner() {
  const Settings& settings = plan_.settings;
  if (settings.threads || !simulated()) {
    runner_ = schedule::NewOsThreads(
        settings.hang_after.value_or(kRealTimeHangAfter));
    return;
  }
  schedule::SchedulerOptions options;
  options.hang_after = settings.hang_after.value_or(options.hang_after);
  runner_ = std::make_unique<schedule::Scheduler>(options);
}

void Case::CreateSimulation() {
  Fail({}, "no simulator is linked in: set FI_SIM_REAL_PROVIDER");
}

void Case::Inject(absl::string_view script, Where) {
  Skip(absl::StrCat("it injects a fault, and ", provider_,
                    " is a real provider: ", script));
}

void Case::StartRank(int index) {
  Seat& seat = seats_[index];
  RankState& rank = *seat.incarnations.emplace_back(std::make_unique<RankState>(
      *this, index, static_cast<int>(seat.incarnations.size())));
  runner_->Start(seat.id, plan_.ranks[index].name,
                 [this, &rank] { RunRank(rank); });
}

void Case::RunRank(RankState& rank) {
  Guard([&] {
    plan_.ranks[rank.index()].body(rank.handle());
    board_->Leave(rank.index());
    // Its peers may need its progress to finish what they have begun.
    rank.Await({.what = "the other ranks, having returned"},
               [this] { return board_->AllLeft(); });
    rank.CloseEndpoints();
  });
}

void Case::ApplyRankEvents() {
  if (!board_->Poll()) runner_->Stop();
}

void Case::OnHang() {}
void Case::Halt() {}

void Case::Conclude(const schedule::Ending& ending) {
  judge_.outcome().elapsed = runner_->Now();
  judge_.TakeEnding(ending, hang_report_);
}

void Case::ReleaseRanks() {
  // A real provider may go on writing to the buffers of an open endpoint.
  static auto* const never_freed = new std::vector<std::unique_ptr<RankState>>;
  for (Seat& seat : seats_) {
    for (auto& rank : seat.incarnations) {
      if (runner_->WasInterrupted(seat.id)) {
        never_freed->push_back(std::move(rank));
      } else {
        rank->DiscardEndpoints();
      }
    }
  }
}

}  // namespace fisim::shim
