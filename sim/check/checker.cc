#include "sim/check/checker.h"

#include <pthread.h>

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_split.h"
#include "sim/check/dispatch.h"
#include "sim/check/plain.h"
#include "sim/check/watch.h"

namespace fisim::check {
namespace {

using api::Call;
using api::Ticket;

class RuleChecker final : public Checker {
 public:
  RuleChecker(api::Layer& layer, Options options)
      : watch_(layer, std::move(options)) {}

  absl::Status Enable(absl::string_view rules) {
    for (absl::string_view id : absl::StrSplit(
             rules, absl::ByAnyChar(", \t\r\n"), absl::SkipEmpty())) {
      if (absl::Status status = CheckRuleExists(id); !status.ok())
        return status;
      if (id == "directed-recv-ignored") watch_.directed_recv_rule = true;
    }
    return absl::OkStatus();
  }

  absl::Status Suppress(absl::string_view entries) override {
    return watch_.reporter.suppressions().Add(entries);
  }

  std::span<const Finding> findings() const override {
    return watch_.reporter.findings();
  }

  // -- Operations --

  Ticket OnPost(api::Endpoint& endpoint,
                const api::Operation& operation) override {
    EndpointNotes& notes = NotesOf(endpoint);
    const Ticket ticket = watch_.flights.Take(notes);
    last_post_ = ticket;
    Flight& flight = watch_.flights[ticket];
    flight.site = watch_.Here();
    flight.context = operation.context;
    flight.peer = operation.peer;
    flight.number = operation.id.number;
    flight.stamp = watch_.writes.count();
    flight.call = operation.call;
    flight.silent = !operation.wants_completion;
    const bool plain = IsPlain(notes, operation);
    if (!plain || HasBelongings(notes, operation)) [[unlikely]] {
      LookClosely(endpoint, operation, ticket, plain);
      return ticket;
    }
    const bool inbound =
        api::IsReceive(operation.kind) || operation.kind == api::Kind::kRead;
    if (inbound ? watch_.options.simulated
                : (operation.flags & FI_INJECT) == 0) {
      const iovec buffer = operation.local.iov[0];
      const std::optional<uint64_t> digest =
          Digest(buffer, watch_.options.every_byte);
      flight.loan = {buffer, digest.value_or(0),
                     inbound ? Use::kSink : Use::kSource};
      if (!digest) [[unlikely]]
        LookClosely(endpoint, operation, ticket, plain);
    } else {
      flight.loan.use = Use::kNone;
    }
    return ticket;
  }

  void OnRefused(api::Endpoint& endpoint, const api::Operation& operation,
                 ssize_t result) override {
    if (const Flight* flight = watch_.flights.Find(operation.id)) {
      // The buffer of a plain inject has not been looked at.
      if (result == -FI_EFAULT && flight->more == nullptr) {
        LookClosely(endpoint, operation, operation.id.ticket, /*plain=*/true);
      }
      End(operation.id.ticket);
    }
    NotesOf(endpoint).more.reset();
    if (result == -FI_EAGAIN && !endpoint.opaque)
      CheckRetries(watch_, endpoint, operation.call);
  }

  void OnPostedFor(const api::Object& endpoint,
                   const api::PostedFor& place) override;

  bool OnBufferAccess(Ticket ticket) override {
    Flight& flight = watch_.flights[ticket];
    if (flight.live() && IsIntact(flight)) [[likely]] {
      Loan& loan = flight.loan;
      if (loan.use == Use::kSink || loan.use == Use::kFilling) {
        loan.use = Use::kFilling;
        watch_.writes.Note(loan.buffer, Writes::Writer::kReceive);
      }
      return true;
    }
    return !flight.live() || VerifyAtAccess(watch_, flight);
  }

  bool MayWriteContext(Ticket ticket) override {
    const Flight* flight = watch_.flights.Find(ticket);
    if (flight == nullptr || flight->more == nullptr) return true;
    Belongings& more = *flight->more;
    more.context_filled = more.context_bytes != 0;
    return !more.context_unusable;
  }

  bool OnRegionAccess(const api::Endpoint& target, const api::Region& region,
                      size_t offset, size_t bytes, bool writes) override {
    return CheckRemoteAccess(watch_, target, region, offset, bytes, writes);
  }

  void OnCompletion(api::Cq& /*cq*/,
                    const api::Completion& completion) override {
    Flight* flight = watch_.flights.Find(completion.id);
    if (flight == nullptr) return;
    flight->owner->last_read = completion.id.number;
    // A sink that is still waiting was filled within its post, or not at all.
    if (flight->loan.use == Use::kSink) flight->loan.use = Use::kFilling;
    // A counter may have told the program that it can free the buffer.
    if (!flight->owner->counted && IsIntact(*flight)) [[likely]] {
      watch_.flights.Release(completion.id.ticket);
    } else {
      Complete(*flight, completion, 0);
    }
  }

  void OnFailure(api::Cq& /*cq*/, const api::Failure& failure) override {
    const api::Completion& completion = failure.completion;
    Flight* flight = watch_.flights.Find(completion.id);
    if (flight == nullptr) return;
    if (failure.error == FI_ETRUNC && !watch_.options.simulated) {
      ReportIncident(watch_, {.type = api::Incident::kTruncated,
                              .object = completion.id.endpoint,
                              .call = flight->call,
                              .ticket = completion.id.ticket});
    }
    Complete(*flight, completion, failure.error);
  }

  void OnSilentEnd(Ticket ticket) override {
    const Flight* flight = watch_.flights.Find(ticket);
    if (flight == nullptr) return;
    if (flight->more != nullptr) NoteClaim(*flight, true);
    End(ticket);
  }

  void OnDoubt(Ticket ticket) override {
    if (Flight* flight = watch_.flights.Find(ticket)) Doubt(*flight);
  }

  void OnIncident(const api::Incident& incident) override {
    ReportIncident(watch_, incident);
  }

  // -- Other calls --

  void Enter(api::Object& object, Call call, api::Caller caller) override {
    EnterMonitor(watch_, object, call, caller);
  }
  void Leave(api::Object& object, Call call) override {
    LeaveMonitor(object, call);
  }

  void OnClosedObject(api::Object& object, Call call) override {
    ReportClosed(watch_, object, call);
  }

  void OnGetinfo(const profile::Request& request,
                 const profile::Offer& offer) override {
    CheckGetinfo(watch_, request, offer);
  }

  void OnFirstRead(api::Cq& cq) override {
    if (!cq.opaque) CheckFirstRead(watch_, cq);
  }

  void OnFirstWake(api::Object& queue) override {
    CheckSleepers(watch_, queue);
  }

  void OnReadError(api::Cq& cq, ssize_t result) override {
    if (result == -FI_EAVAIL) {
      NoteErrorAvailable(watch_, cq, Call::kCqRead);
    } else if (!watch_.options.simulated) {
      ReportIncident(watch_, {.type = api::Incident::kCqOverrun,
                              .object = cq.id(),
                              .limit = cq.size()});
    }
  }

  void Before(const api::Invocation& invocation) override {
    if (!invocation.object.opaque) BeforeCall(watch_, invocation);
  }
  void After(const api::Invocation& invocation, ssize_t result) override {
    AfterCall(watch_, invocation, result);
  }
  void OnRetire(api::Object& object) override;

  // -- The run --

  void OnHang() override {
    CheckDiscoveryAtExit(watch_);
    CheckStarved(watch_);
    for (api::Object* object : Survivors()) {
      if (IsQueue(*object)) CheckSleepers(watch_, *object);
      CheckAtRest(watch_, *object);
    }
  }

  void Finish() override {
    CheckDiscoveryAtExit(watch_);
    const std::vector<api::Object*> survivors = Survivors();
    for (api::Object* object : survivors) CheckAtRest(watch_, *object);
    CheckLeaks(watch_, survivors);
  }

  void Annotate(ProcessState& state) override;

 private:
  // For most flights this is all that there is to verify.
  bool IsIntact(const Flight& flight) const {
    const Loan& loan = flight.loan;
    if (flight.more != nullptr) return false;
    if (loan.use == Use::kNone) return true;
    if (loan.use == Use::kFilling) return api::EndsAreThere(loan.buffer);
    return (!watch_.options.every_byte ||
            loan.buffer.iov_len <= kDigestedWhole) &&
           Digest(loan.buffer, false) == loan.digest;
  }

  [[gnu::noinline]] void LookClosely(api::Endpoint& endpoint,
                                     const api::Operation& operation,
                                     Ticket ticket, bool plain);
  [[gnu::noinline]] void Complete(Flight& flight,
                                  const api::Completion& completion, int error);
  void End(Ticket ticket);
  // This process's open objects, oldest first.
  std::vector<api::Object*> Survivors() const;

  Ticket last_post_ = Ticket::kNone;
  Watch watch_;
};

// A plain post's own arguments are known to be in order.
void RuleChecker::LookClosely(api::Endpoint& endpoint,
                              const api::Operation& operation, Ticket ticket,
                              bool plain) {
  Flight& flight = watch_.flights[ticket];
  flight.loan.use = Use::kNone;
  flight.Furnish().flags = operation.flags;
  if (endpoint.opaque) return;
  Post post{watch_, endpoint, *flight.owner, operation, ticket, *flight.more};
  bool lengths_fit = true;
  if (!plain) {
    CheckFork(watch_, endpoint, operation.call);
    if (!CheckEndpointState(post)) return;
    CheckConnected(post);
    lengths_fit = CheckArguments(post);
    CheckPeer(post);
    CheckContextUse(post);
    NoteMore(post);
    if (post.plain) OpenLane(post);
  }
  CheckPrefix(post);
  CheckContextStorage(post);
  CheckKeys(post);
  if (lengths_fit) {
    CheckDescriptors(post);
    LendBuffers(post);
  }
}

void RuleChecker::Complete(Flight& flight, const api::Completion& completion,
                           int error) {
  const uint64_t flags = flight.more != nullptr ? flight.more->flags : 0;
  if (!api::IsLastEntry(flight.call, flags, completion.entry.flags, error))
    return;
  if (error == FI_EFAULT && watch_.options.simulated) {
    ExplainFault(watch_, flight);
  }
  VerifyAtCompletion(watch_, flight);
  if (flight.more != nullptr) {
    NoteClaim(flight, error == 0 || error == FI_EADDRNOTAVAIL);
    if ((flags & FI_FENCE) != 0) flight.owner->last_fence = flight.number;
  }
  End(completion.id.ticket);
}

void RuleChecker::End(Ticket ticket) {
  Flight& flight = watch_.flights[ticket];
  if (flight.more != nullptr) {
    const Belongings& more = *flight.more;
    ReturnRegions(watch_, flight);
    if (more.av != nullptr) {
      NotesOf(*more.av).users.erase(
          {more.av->WithoutContext(flight.peer), ticket});
    }
    ReturnContext(watch_, ticket, flight);
    flight.more = nullptr;
  }
  watch_.flights.Release(ticket);
}

void RuleChecker::OnPostedFor(const api::Object& endpoint,
                              const api::PostedFor& place) {
  // Another thread may have posted since.
  Flight* flight = watch_.flights.Find(last_post_);
  if (flight == nullptr || flight->owner->endpoint != &endpoint ||
      place.file == nullptr) {
    return;
  }
  flight->site = SiteAt(place.file, place.line);
  if (watch_.ended_early.empty()) return;
  EndedEarly& ended = watch_.ended_early.back();
  if (ended.endpoint == endpoint.id() && ended.number == flight->number)
    ended.site = flight->site;
}

void RuleChecker::OnRetire(api::Object& object) {
  if (auto* region = object.As<api::Region>()) ForgetRegion(watch_, *region);
  if (auto* av = object.As<api::Av>()) {
    for (const auto& [peer, ticket] : NotesOf(*av).users) {
      watch_.flights[ticket].more->av = nullptr;
    }
    NotesOf(*av).users.clear();
    for (api::Endpoint* user : NotesOf(*av).endpoints) {
      NotesOf(*user).av = nullptr;
    }
  }
  auto* endpoint = object.As<api::Endpoint>();
  if (endpoint == nullptr) return;
  EndpointNotes& notes = NotesOf(*endpoint);
  for (const Ticket ticket : notes.tickets) {
    if (watch_.flights[ticket].live()) End(ticket);
  }
  watch_.flights.Reclaim(notes);
  if (notes.av != nullptr) NotesOf(*notes.av).endpoints.erase(endpoint);
  watch_.connected_endpoints.erase(endpoint->fid());
  for (api::Region* region : notes.regions) NotesOf(*region).endpoint = nullptr;
  CountQueues(*endpoint, -1);
}

std::vector<api::Object*> RuleChecker::Survivors() const {
  std::vector<api::Object*> survivors;
  for (const auto& object : watch_.layer.open_objects()) {
    if (NotesOf(*object).forks == fork_count) survivors.push_back(object.get());
  }
  std::ranges::sort(survivors, {}, &api::Object::id);
  return survivors;
}

void RuleChecker::Annotate(ProcessState& state) {
  state.simulated = watch_.options.simulated;
  state.findings.assign(findings().begin(), findings().end());
  std::map<std::pair<Call, const void*>, uint32_t> indexes;
  for (const api::OperationId id : OperationsOf(state.snapshot)) {
    const Flight* flight = watch_.flights.Find(id);
    if (flight == nullptr) continue;
    const auto [index, added] = indexes.try_emplace(
        {flight->call, Resolve(flight->site)}, state.origins.size());
    if (added) state.origins.push_back({flight->call, Describe(flight->site)});
    state.origin_of[id.ticket] = index->second;
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Checker>> Checker::Create(api::Layer& layer,
                                                         Options options) {
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { ++fork_count; });
  const std::string suppress = options.suppress;
  const std::string enable = options.enable;
  auto checker = std::make_unique<RuleChecker>(layer, std::move(options));
  absl::Status status;
  if (!suppress.empty()) status.Update(checker->Suppress(suppress));
  if (!enable.empty()) status.Update(checker->Enable(enable));
  if (!status.ok()) return status;
  return checker;
}

ProcessState CaptureState(api::Layer& layer, Checker* checker) {
  constexpr size_t kEventsKept = 10;
  ProcessState state{.snapshot = layer.TakeSnapshot()};
  if (checker != nullptr) checker->Annotate(state);
  state.events = History(layer, OperationsOf(state.snapshot), kEventsKept);
  return state;
}

}  // namespace fisim::check
