// The operations in flight, in one slab that tickets index.
#ifndef SIM_CHECK_FLIGHTS_H_
#define SIM_CHECK_FLIGHTS_H_

#include <sys/uio.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fisim/finding.h"
#include "sim/api/operation.h"
#include "sim/check/notes.h"
#include "sim/check/reporter.h"

namespace fisim::check {

// What an operation has lent the provider a piece of memory for.
enum class Use : uint8_t {
  kNone,     // It is the program's again.
  kSource,   // To read.
  kSink,     // To fill; nothing has been written yet.
  kFilling,  // To fill; its contents are the provider's affair.
  kLater,    // To read, once a trigger has fired.
  kVector,   // The iov or desc array, under FI_ASYNC_IOV.
};

struct Loan {
  iovec buffer;
  uint64_t digest;
  Use use;
};

// An operation's place among the users of a region.
struct RegionUse {
  api::Region* region;
  size_t index;
};

// What only some operations have.
struct Belongings {
  std::vector<Loan> loans;
  std::vector<RegionUse> regions;
  api::Av* av = nullptr;  // If the operation is among its users.
  uint64_t flags = 0;
  size_t context_bytes = 0;  // Not 0 if the context is the provider's.
  uint32_t accesses = 0;
  bool context_filled = false;
  bool context_unusable = false;
  bool memory_gone = false;
  // The program may already know, by other means, that it has ended.
  bool doubtful = false;
};

struct Flight {
  api::OperationId id(api::Ticket ticket) const {
    return {owner->endpoint->id(), number, ticket};
  }
  bool live() const { return number != 0; }
  std::span<Loan> loans() {
    return more != nullptr ? std::span<Loan>(more->loans) : std::span(&loan, 1);
  }
  Blame blame() const { return {call, site}; }
  // Gives it empty belongings, in the memory of those that it had last.
  Belongings& Furnish() {
    if (spare == nullptr) spare = std::make_unique<Belongings>();
    more = spare.get();
    more->loans.clear();
    more->regions.clear();
    more->av = nullptr;
    more->flags = more->context_bytes = more->accesses = 0;
    more->context_filled = more->context_unusable = false;
    more->memory_gone = more->doubtful = false;
    return *more;
  }

  Site site;
  Loan loan{};  // Unless there is `more`.
  void* context = nullptr;
  fi_addr_t peer = 0;
  EndpointNotes* owner = nullptr;
  Belongings* more = nullptr;
  std::unique_ptr<Belongings> spare;
  uint32_t number = 0;  // 0 while the flight is idle.
  // While it is live, Writes::count at the post; then the next idle ticket.
  uint32_t stamp = 0;
  api::Call call{};
  bool silent = false;
};

// Each endpoint reuses the flights that it has had, and gives them up when it
// closes. So a close visits only its own, and no list is kept on the way.
class Flights {
 public:
  Flight& operator[](api::Ticket ticket) {
    return slab_[static_cast<size_t>(ticket)];
  }

  // Null if the operation has ended, or there is none.
  Flight* Find(api::Ticket ticket) {
    Flight& flight = (*this)[ticket];
    return flight.live() ? &flight : nullptr;
  }
  Flight* Find(api::OperationId id) {
    Flight& flight = (*this)[id.ticket];
    const bool same = flight.number == id.number && flight.live() &&
                      flight.owner->endpoint->id() == id.endpoint;
    return same ? &flight : nullptr;
  }

  api::Ticket Take(EndpointNotes& owner) {
    const api::Ticket ticket = owner.idle;
    if (ticket == api::Ticket::kNone) [[unlikely]] {
      return Grow(owner);
    }
    owner.idle = api::Ticket{(*this)[ticket].stamp};
    return ticket;
  }

  // The flight has no belongings left.
  void Release(api::Ticket ticket) {
    Flight& flight = (*this)[ticket];
    flight.number = 0;
    flight.stamp = static_cast<uint32_t>(flight.owner->idle);
    flight.owner->idle = ticket;
  }

  // All of the endpoint's flights are idle.
  void Reclaim(EndpointNotes& owner);

  template <typename Visit>
  void ForEachLive(Visit visit) {
    for (uint32_t index = 1; index < slab_.size(); ++index) {
      if (slab_[index].live()) visit(api::Ticket{index}, slab_[index]);
    }
  }

 private:
  api::Ticket Grow(EndpointNotes& owner);

  // The first stands for Ticket::kNone, and is never live.
  std::vector<Flight> slab_ = std::vector<Flight>(1);
  std::vector<api::Ticket> unowned_;
};

// The provider's latest writes into the program's memory, which tell its own
// changes to a buffer from the program's.
class Writes {
 public:
  enum class Writer : uint8_t { kNobody, kReceive, kPeer, kUnknown };

  uint32_t count() const { return count_; }
  void Note(iovec buffer, Writer writer) {
    ring_[count_++ % kKept] = {buffer, writer};
  }
  // Who has written to `buffer` since the count was `stamp`.
  Writer Find(iovec buffer, uint32_t stamp) const;

 private:
  static constexpr uint32_t kKept = 256;

  struct Write {
    iovec buffer;
    Writer writer;
  };

  uint32_t count_ = 0;
  std::array<Write, kKept> ring_;
};

// How grave it is to take back what the operation holds, while the provider is
// known to be at work on it.
Severity WhileAtWork(const Flight& flight);

// The same at any time. Nothing if the program may know that it has ended.
std::optional<Severity> WhileInFlight(const Flight& flight);

void Doubt(Flight& flight);

// "fi_tsend #3 on client/ep0".
std::string NameOf(const Flight& flight);

// Adds where the operation was posted, and its last events.
Draft& Cite(Draft& finding, const Flight& flight);

}  // namespace fisim::check

#endif  // SIM_CHECK_FLIGHTS_H_
