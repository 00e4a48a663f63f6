#include "sim/watch/check/job_view.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "sim/watch/check/words.h"

namespace fisim::check {
namespace {

using api::Stage;

template <typename Name>
std::string Names(const WaitGroup& group, Name name) {
  std::set<std::string> seen;
  std::vector<std::string> names;
  for (const Waiter& waiter : group) {
    const auto [kept, added] = seen.insert(name(waiter));
    if (added) names.push_back(*kept);
  }
  return Listed(names, 2);
}

std::string Sizes(const WaitGroup& group) {
  const auto [least, most] = std::ranges::minmax(
      group, {}, [](const Waiter& waiter) { return waiter.operation->bytes; });
  const std::string longest = Counted(most.operation->bytes, "byte");
  if (least.operation->bytes == most.operation->bytes) return longest;
  return absl::StrCat(least.operation->bytes, " to ", longest);
}

const char* StageText(Stage stage) {
  switch (stage) {
    case Stage::kPosted:
      return "no completion has been read";
    case Stage::kAwaitingData:
      return "matched, but the sender has not sent the data";
    case Stage::kAwaitingTrigger:
      return "the trigger's counter has not reached its threshold";
    case Stage::kAwaitingProgress:
      return "not started, until the endpoint makes progress";
    case Stage::kAwaitingMore:
      return "held back, since no post without FI_MORE has ended the run";
    case Stage::kBehindEarlier:
      return "queued behind an earlier operation that has stopped";
    case Stage::kHeldByFault:
      return "held by a fault";
    case Stage::kDroppedByFault:
      return "lost to a fault";
    case Stage::kWireFull:
      return "not sent, since the peer's process takes nothing in";
    case Stage::kAwaitingMatch:
      return "such a send completes only once a receive matches it, and none "
             "has";
    case Stage::kAwaitingRoom:
      return "the peer has no room for more unexpected messages, and no "
             "receive matches";
    case Stage::kAwaitingReply:
      return "sent, but the target has not answered";
    case Stage::kDenied:
      return "the target turned it down, and this provider never says so";
    case Stage::kPeerGone:
      return "the peer has gone, and this provider never says so";
  }
  return "stopped";
}

}  // namespace

JobView::JobView(std::span<const ProcessState> processes)
    : processes_(processes) {
  for (const ProcessState& process : processes) {
    for (const api::EndpointState& state : process.snapshot.endpoints) {
      members_.push_back({&process, &state});
      if (state.location != 0) by_location_.emplace(state.location, &state);
    }
  }
  // Shorter names first puts rank2 ahead of rank10.
  std::ranges::stable_sort(members_, {}, [](const Member& member) {
    const absl::string_view name = member.state->name;
    return std::pair(name.size(), name);
  });
  Group(true, true);
  if (groups_.size() > kItemsShown) Group(true, false);
  if (groups_.size() > kItemsShown) Group(false, false);
}

void JobView::Group(bool by_endpoint, bool by_peer) {
  using Text = absl::string_view;
  std::map<std::tuple<const void*, Text, api::Call, Stage, Text, Text>, size_t>
      indexes;
  groups_.clear();
  for (const Member& member : members_) {
    for (const api::PendingOperation& operation : member.state->pending) {
      const Origin* origin = OriginOf(*member.process, operation.id);
      const auto [index, added] =
          indexes.try_emplace({by_endpoint ? member.state : nullptr,
                               by_peer ? Text(operation.peer.name) : Text(),
                               operation.call, operation.stage, operation.fault,
                               origin != nullptr ? Text(origin->site) : Text()},
                              groups_.size());
      if (added) groups_.emplace_back();
      groups_[index->second].push_back({member, &operation});
    }
  }
}

const api::EndpointState* JobView::Find(const api::PeerName& peer) const {
  const auto found = by_location_.find(peer.location);
  return found != by_location_.end() ? found->second : nullptr;
}

std::string JobView::Name(const api::PeerName& peer) const {
  const api::EndpointState* state = Find(peer);
  if (state != nullptr) return state->name;
  return peer.name.empty() ? "any source" : peer.name;
}

std::string JobView::Subject(const WaitGroup& group) const {
  const api::PendingOperation& first = *group.front().operation;
  std::string text = absl::StrCat(group.size(), " ", api::Name(first.call));
  if (group.front().member.state == group.back().member.state) {
    std::vector<uint32_t> numbers;
    for (const Waiter& each : group) {
      numbers.push_back(each.operation->id.number);
    }
    absl::StrAppend(&text, " (", Numbers(numbers), ")");
  }
  absl::StrAppend(&text, " at ", Names(group, [](const Waiter& each) {
    return each.member.state->name;
  }));
  const bool receive = api::IsReceive(api::KindOf(first.call));
  if (!receive && first.peer.name.empty()) return text;
  return absl::StrCat(text, receive ? " from " : " to ",
                      Names(group, [this](const Waiter& each) {
                        return Name(each.operation->peer);
                      }));
}

std::string JobView::Reason(const WaitGroup& group) const {
  const api::PendingOperation& first = *group.front().operation;
  const bool unmatched =
      IsUnmatchedReceive(first) && group.front().member.process->simulated;
  const char* text =
      unmatched ? "no message has matched" : StageText(first.stage);
  return first.fault.empty() ? text
                             : absl::StrCat(text, " (`", first.fault, "`)");
}

const Origin* OriginOf(const ProcessState& process, api::OperationId id) {
  const auto found = process.origin_of.find(id.ticket);
  return found != process.origin_of.end() &&
                 found->second < process.origins.size()
             ? &process.origins[found->second]
             : nullptr;
}

std::string Particulars(const WaitGroup& group) {
  const auto& [member, first] = group.front();
  std::string text;
  if (api::IsTagged(api::KindOf(first->call))) {
    std::vector<uint64_t> tags;
    for (const Waiter& each : group) tags.push_back(each.operation->tag);
    absl::StrAppend(&text, Tags(tags), ", ");
    if (first->ignore != 0) {
      absl::StrAppend(&text, "ignore ", Hex(first->ignore), ", ");
    }
  }
  text += Sizes(group);
  const Origin* origin = OriginOf(*member.process, first->id);
  if (origin != nullptr && !origin->site.empty()) {
    absl::StrAppend(&text, ", posted at ", origin->site);
  }
  return text;
}

std::string Numbers(std::vector<uint32_t> numbers) {
  std::ranges::sort(numbers);
  std::vector<std::string> runs;
  for (size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() &&
           numbers[last + 1] == numbers[last] + 1) {
      ++last;
    }
    runs.push_back(first == last ? absl::StrCat("#", numbers[first])
                                 : absl::StrFormat("#%d-#%d", numbers[first],
                                                   numbers[last]));
  }
  return Listed(runs, 8);
}

std::string Tags(std::vector<uint64_t> tags) {
  std::ranges::sort(tags);
  tags.erase(std::unique(tags.begin(), tags.end()), tags.end());
  std::vector<std::string> texts;
  texts.reserve(tags.size());
  for (const uint64_t tag : tags) texts.push_back(Hex(tag));
  return absl::StrCat(tags.size() == 1 ? "tag " : "tags ", Listed(texts));
}

bool IsUnmatchedReceive(const api::PendingOperation& operation) {
  return operation.stage == Stage::kPosted &&
         api::IsReceive(api::KindOf(operation.call));
}

}  // namespace fisim::check
