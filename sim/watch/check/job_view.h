// The states of a job's processes, merged and put into groups of like things,
// so that a report stays short however much is pending.
#ifndef SIM_WATCH_CHECK_JOB_VIEW_H_
#define SIM_WATCH_CHECK_JOB_VIEW_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "sim/api/snapshot.h"
#include "sim/watch/check/process_state.h"

namespace fisim::check {

// An endpoint of the job.
struct Member {
  const ProcessState* process;
  const api::EndpointState* state;
};

struct Waiter {
  Member member;
  const api::PendingOperation* operation;
};

// Operations from one place in the source that have stopped for one reason.
using WaitGroup = std::vector<Waiter>;

// It points into the states, which must outlive it.
class JobView {
 public:
  // A section of a report has at most this many items.
  static constexpr size_t kItemsShown = 12;

  explicit JobView(std::span<const ProcessState> processes);

  std::span<const ProcessState> processes() const { return processes_; }
  std::span<const Member> members() const { return members_; }
  std::span<const WaitGroup> groups() const { return groups_; }

  // Null if it is in none of the processes.
  const api::EndpointState* Find(const api::PeerName& peer) const;
  // "server/ep0", or "any source".
  std::string Name(const api::PeerName& peer) const;

  // "4 fi_trecv (#1-#4) at server/ep0 from client/ep0".
  std::string Subject(const WaitGroup& group) const;
  // "the receiver has posted no receive that matches".
  std::string Reason(const WaitGroup& group) const;

 private:
  void Group(bool by_endpoint, bool by_peer);

  std::span<const ProcessState> processes_;
  std::vector<Member> members_;
  std::map<uint64_t, const api::EndpointState*> by_location_;
  std::vector<WaitGroup> groups_;
};

// Null if the process did not note where the operation was posted.
const Origin* OriginOf(const ProcessState& process, api::OperationId id);

// "tags 0x1 and 0x2, 64 bytes, posted at ring.cc:88 in Ring::Push".
std::string Particulars(const WaitGroup& group);

// "#1-#4, #7".
std::string Numbers(std::vector<uint32_t> numbers);

// "tag 0x1", or "tags 0x1, 0x2 and 9 more".
std::string Tags(std::vector<uint64_t> tags);

bool IsUnmatchedReceive(const api::PendingOperation& operation);

}  // namespace fisim::check

#endif  // SIM_WATCH_CHECK_JOB_VIEW_H_
