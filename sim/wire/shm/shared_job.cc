#include "sim/wire/shm/shared_job.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sim/wire/shm/channel.h"
#include "sim/wire/shm/claims.h"
#include "sim/wire/shm/membership.h"

namespace fisim::wire {

class Job::Link {
 public:
  uint32_t order;
  Seat& seat;
  // Null once the other member is dead and its records have been read.
  std::unique_ptr<Channel> channel;
  bool dead = false;
};

namespace {

// A member polls the channels that it last heard from directly, which makes a
// record cost one transfer between caches. All other senders raise a flag on
// its seat, which keeps an empty poll short however many there are.
constexpr size_t kWatchedLinks = 4;

class SharedJob final : public Job {
 public:
  using Receive = absl::FunctionRef<void(Link&, std::span<const std::byte>)>;

  explicit SharedJob(std::unique_ptr<Membership> membership)
      : membership_(std::move(membership)),
        roster_(membership_->roster()),
        seat_(roster_.seat(order())),
        claims_(roster_) {
    if (order() >= kSeats) claims_.ReleaseSeat();
  }

  ~SharedJob() override {
    if (!roster_.member()) return;
    claims_.ReleaseSeat();
    roster_.Leave();
    for (Link* link : open_) link->seat.Ring();
  }

  uint32_t order() const override { return roster_.order(); }

  absl::Status Claim(Location location) override {
    if (!roster_.member()) {
      return absl::FailedPreconditionError(
          "a forked child is not a member of its parent's job");
    }
    return claims_.Claim(location);
  }

  void Release(Location location) override {
    if (roster_.member()) claims_.Release(location);
  }

  absl::StatusOr<Link*> Find(Location location) override {
    if (!roster_.member()) return nullptr;
    const auto holder = claims_.Holder(location);
    if (!holder.ok()) return holder.status();
    const uint32_t other = holder->value_or(order());
    if (other == order()) return nullptr;
    return LinkTo(other, File::IfAbsent::kCreate);
  }

  bool Alive(Link& link) override {
    if (!roster_.member()) return false;
    if (!link.dead && !roster_.Alive(link.order)) {
      link.dead = true;
      dying_.push_back(&link);
      seat_.Flag(order() % kSeats);  // So that Poll buries it.
    }
    return !link.dead;
  }

  std::byte* Reserve(Link& link, size_t bytes) override {
    if (link.channel == nullptr || !roster_.member()) return nullptr;
    return link.channel->Reserve(bytes);
  }

  void Commit(Link& link) override {
    link.channel->Commit();
    if (!link.channel->watched()) link.seat.Flag(order() % kSeats);
    link.seat.RingIfAsleep();
  }

  size_t Poll(Receive receive) override {
    if (!Ready()) return 0;
    return ReadAll(receive);
  }

  uint32_t Doorbell() const override { return seat_.bell(); }

  void Wait(uint32_t doorbell, absl::Duration timeout) override {
    seat_.Sleep(doorbell, timeout, [this] {
      if (!roster_.member()) return false;
      const std::lock_guard lock(watched_mutex_);
      return Ready();
    });
  }

  void Interrupt() override { seat_.Ring(); }

 private:
  bool Ready() const {
    for (const Link* link : watched_) {
      if (link != nullptr && link->channel->readable()) return true;
    }
    return seat_.flagged();
  }

  size_t ReadAll(Receive receive) {
    if (!roster_.member()) return 0;
    size_t records = 0;
    for (Link* link : watched_) {
      if (link != nullptr) records += Read(*link, receive);
    }
    if (!seat_.flagged()) return records;
    seat_.TakeFlags([&](uint32_t seat) { records += ReadSeat(seat, receive); });
    while (!dying_.empty()) {
      Link& link = *dying_.back();
      dying_.pop_back();
      records += Read(link, receive);
      Bury(link);
    }
    return records;
  }

  // Reads at most one ringful, so that a fast sender cannot starve the rest.
  static size_t Read(Link& link, Receive receive) {
    Channel& channel = *link.channel;
    size_t records = 0;
    for (; records < Channel::kCells && channel.readable(); ++records) {
      receive(link, channel.Front());
      channel.Pop();
      if (channel.TakeWantsRoom()) link.seat.Ring();
    }
    return records;
  }

  // The flag may be from any member that has had the seat since the last look.
  size_t ReadSeat(uint32_t seat, Receive receive) {
    if (seat == order() % kSeats) return 0;
    const uint32_t occupant = roster_.seat(seat).occupant();
    size_t records = 0;
    uint32_t& sender = last_sender_.try_emplace(seat, seat).first->second;
    for (;; sender += kSeats) {
      const absl::StatusOr<Link*> link = LinkTo(sender, File::IfAbsent::kFail);
      if (link.ok() && (*link)->channel != nullptr) {
        Watch(**link);
        records += Read(**link, receive);
      } else if (!link.ok() && !absl::IsNotFound(link.status())) {
        seat_.Flag(seat);  // Out of descriptors or memory, for now.
        return records;
      }
      if (sender >= occupant) return records;
    }
  }

  absl::StatusOr<Link*> LinkTo(uint32_t other, File::IfAbsent if_absent) {
    if (const auto known = links_.find(other); known != links_.end()) {
      return known->second.get();
    }
    auto channel = Channel::Open(
        membership_->directory(), Membership::ChannelName(order(), other),
        order() < other ? Channel::End::kFirst : Channel::End::kSecond,
        if_absent);
    if (!channel.ok()) return channel.status();
    LookForTheDead();
    std::unique_ptr<Link>& link = links_[other];
    link.reset(new Link{other, roster_.seat(other), *std::move(channel)});
    open_.push_back(link.get());
    return link.get();
  }

  // Keeps a server from piling up the channels of clients that have gone.
  void LookForTheDead() {
    if (open_.size() < next_look_) return;
    const size_t alive = std::count_if(
        open_.begin(), open_.end(), [&](Link* link) { return Alive(*link); });
    next_look_ = 2 * alive + kWatchedLinks;
  }

  void Watch(Link& link) {
    if (std::count(watched_.begin(), watched_.end(), &link) != 0) return;
    const std::lock_guard lock(watched_mutex_);
    link.channel->set_watched(true);
    Link* dropped =
        std::exchange(watched_[next_watched_++ % kWatchedLinks], &link);
    if (dropped == nullptr) return;
    dropped->channel->set_watched(false);
    if (dropped->channel->readable()) seat_.Flag(dropped->order % kSeats);
  }

  void Bury(Link& link) {
    const std::lock_guard lock(watched_mutex_);
    std::replace(watched_.begin(), watched_.end(), &link,
                 static_cast<Link*>(nullptr));
    std::erase(open_, &link);
    link.channel.reset();
    membership_->directory().Remove(
        Membership::ChannelName(order(), link.order));
  }

  const std::unique_ptr<Membership> membership_;
  Roster& roster_;
  Seat& seat_;

  // Wait reads watched_ from other threads, so changes take the mutex.
  std::array<Link*, kWatchedLinks> watched_ = {};
  std::mutex watched_mutex_;
  size_t next_watched_ = 0;

  Claims claims_;
  absl::flat_hash_map<uint32_t, std::unique_ptr<Link>> links_;  // By order.
  absl::flat_hash_map<uint32_t, uint32_t> last_sender_;         // By seat.
  std::vector<Link*> open_;   // Those that have a channel.
  std::vector<Link*> dying_;  // Those of open_ that are known to be dead.
  size_t next_look_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Job>> JoinUnder(const std::string& root,
                                               absl::string_view name) {
  auto membership = Membership::Join(root, name);
  if (!membership.ok()) return membership.status();
  return std::make_unique<SharedJob>(*std::move(membership));
}

absl::StatusOr<std::unique_ptr<Job>> Job::Join(absl::string_view name) {
  return JoinUnder("/dev/shm", name);
}

}  // namespace fisim::wire
