#include "sim/engine/sequencer.h"

#include <algorithm>
#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "sim/engine/completion_queue.h"
#include "sim/engine/context.h"
#include "sim/engine/port.h"
#include "sim/engine/post.h"
#include "sim/engine/world.h"

namespace fisim::engine {
namespace {

using choice::Step;

constexpr absl::string_view kAnOperation = "an operation";
constexpr absl::string_view kErrorOf = "an error of ";
// A program that polled more often than this was spinning, and cannot tell.
constexpr uint64_t kMostEmptyPolls = 100;
// A poll waits this long for an entry that it gave when it was recorded. It may
// not wait for good, since the program may have had more to do first.
constexpr int kLongestPollMs = 2000;

// The end of a peer fails the operations that wait for it. It may be told more
// than once, and only the first time counts.
bool IsOrdered(const Port& port, const wire::Header& header) {
  if (header.type == wire::Type::kGone) {
    return std::ranges::any_of(port.peers(), [&](const auto& peer) {
      return peer->location == header.source && !peer->gone;
    });
  }
  return (header.type <= wire::Type::kAtomic && header.offset == 0) ||
         header.type == wire::Type::kConnect;
}

std::string Describe(const api::Operation& operation) {
  std::string what = absl::StrCat(api::Name(operation.call), " of ",
                                  operation.local.bytes, " bytes");
  if (api::IsTagged(operation.kind)) {
    absl::StrAppend(&what, " with tag 0x", absl::Hex(operation.tag));
  }
  return what;
}

}  // namespace

Sequencer::Sequencer(World& world, Listener& listener)
    : world_(world), listener_(listener), order_(listener) {
  world_.wire.RememberSenders();
  world_.sequencer = this;
}

std::string Sequencer::NameOf(const wire::Header& header) const {
  const std::string sender =
      choice::EscapeName(world_.wire.SenderAt(header.source));
  if (header.type == wire::Type::kGone) return "the end of " + sender;
  if (header.type == wire::Type::kConnect) return "a connection from " + sender;
  return absl::StrCat("#", header.number, " from ", sender);
}

std::string Sequencer::NameOf(const api::Completion& completion) {
  const api::ObjectId id = completion.id.endpoint;
  const auto [known, added] = endpoint_names_.try_emplace(id);
  if (const api::Object* endpoint = added ? world_.FindObject(id) : nullptr) {
    known->second = endpoint->name().substr(endpoint->name().rfind('/') + 1);
  }
  std::string name = absl::StrCat(known->second, "#", completion.id.number);
  if (const auto multi = multi_buffers_.find({id, completion.id.number});
      multi != multi_buffers_.end()) {
    const uintptr_t offset =
        reinterpret_cast<uintptr_t>(completion.entry.buf) -
        reinterpret_cast<uintptr_t>(multi->second.iov_base);
    if (offset <= multi->second.iov_len) absl::StrAppend(&name, "+", offset);
  }
  return name;
}

void Sequencer::Note(absl::string_view actor, Step::Kind kind,
                     absl::string_view what) {
  order_.Note(actor, kind, what);
  if (std::exchange(holding_, false)) world_.UnstallAll();
}

void Sequencer::NoteEmptyPoll(const api::Object& object) {
  order_.NoteEmptyPoll(object.name());
}

void Sequencer::CheckPatience() {
  order_.CheckPatience();
  if (!following() && std::exchange(holding_, false)) world_.UnstallAll();
}

void Sequencer::Await(const api::Object& object, int timeout_ms,
                      absl::FunctionRef<bool()> done) {
  world_.Await(object, timeout_ms, [&] {
    world_.Progress(world_.background());
    CheckPatience();
    return object.closed() || !following() || done();
  });
}

bool Sequencer::Holds(Port& port, const wire::Header& header) {
  if (!following() || !IsOrdered(port, header)) return false;
  const Step* next = order_.Next(port.facts.name());
  if (next != nullptr && next->kind == Step::kTake && order_.Due(*next) &&
      next->what == NameOf(header)) {
    return false;
  }
  holding_ = true;
  world_.Stall(port, absl::InfiniteDuration());
  return true;
}

void Sequencer::NoteTake(const Port& port, const wire::Header& header) {
  if (IsOrdered(port, header))
    Note(port.facts.name(), Step::kTake, NameOf(header));
}

// What a receive matches, or a peek finds, depends on what came before it.
void Sequencer::AwaitTakes(Context& context) {
  if (context.port == nullptr) return;
  const auto taken = [&] {
    const Step* take = order_.Next(context.port->facts.name());
    const Step* post = order_.Next(context.facts.name());
    return take == nullptr || post == nullptr || take->kind != Step::kTake ||
           !order_.Due(*take) || take->clock > post->clock;
  };
  if (!taken()) Await(context.facts, -1, taken);
}

// A program does something else after a refusal, so a replay must refuse too.
bool Sequencer::Refuses(Context& context, absl::string_view what) {
  const std::string& name = context.facts.name();
  const Step* next = order_.Next(name);
  if (next != nullptr && next->kind == Step::kRefuse) {
    if (order_.Due(*next)) Note(name, Step::kRefuse, kAnOperation);
    refusing_.insert(context.facts.id());
    return true;
  }
  return following() && refusing_.contains(context.facts.id()) &&
         (next == nullptr || !order_.Due(*next) || next->what != what);
}

ssize_t Sequencer::Post(Context& context, const api::Operation& operation) {
  const api::Object& endpoint = context.facts;
  const std::string what = Describe(operation);
  AwaitTakes(context);
  if (endpoint.closed()) return -FI_EOPBADSTATE;
  if (Refuses(context, what)) {
    CheckPatience();
    return -FI_EAGAIN;
  }
  if ((operation.flags & FI_MULTI_RECV) != 0 &&
      api::IsReceive(operation.kind) && !operation.local.iov.empty()) {
    multi_buffers_[{operation.id.endpoint, operation.id.number}] =
        operation.local.iov[0];
  }
  ssize_t result = 0;
  const auto post = [&] {
    // What it sends to itself must be taken in after the post has been noted.
    std::optional<Port::Turn> turn;
    if (context.port != nullptr) turn.emplace(*context.port);
    result = engine::Post(context, operation, nullptr);
    if (result == -FI_EAGAIN) return false;
    refusing_.erase(endpoint.id());
    if (result == 0) listener_.OnOperation();
    Note(endpoint.name(), Step::kPost, what);
    return true;
  };
  if (!post() && following()) Await(endpoint, -1, post);
  if (result == -FI_EAGAIN) Note(endpoint.name(), Step::kRefuse, kAnOperation);
  return result;
}

void Sequencer::NoteCancel(Context& context) {
  const std::string name = context.facts.name();
  AwaitTakes(context);
  Note(name, Step::kPost, api::Name(api::Call::kCancel));
}

ssize_t Sequencer::BringForward(CompletionQueue& queue,
                                absl::string_view what) {
  absl::string_view wanted = what;
  const auto is_wanted = [&](const api::Completion& completion) {
    return NameOf(completion) == wanted;
  };
  if (absl::ConsumePrefix(&wanted, kErrorOf)) {
    return queue.BringErrorForward(is_wanted) ? -FI_EAVAIL : 0;
  }
  ssize_t count = 0;
  for (const absl::string_view name : absl::StrSplit(what, ' ')) {
    wanted = name;
    if (!queue.BringForward(count++, is_wanted)) return 0;
  }
  return count;
}

bool Sequencer::ReadyToRead(const api::Object& object, bool polling,
                            absl::FunctionRef<bool(absl::string_view)> ready) {
  CheckPatience();
  const uint64_t polls = order_.EmptyPolls(object.name());
  const Step* next = order_.Next(object.name());
  if (next == nullptr || !order_.Due(*next)) return false;
  if (polling && polls < std::min(next->polls, kMostEmptyPolls)) return false;
  if (ready(next->what)) return true;
  if (!polling || polls != next->polls) return false;
  bool became_ready = false;
  Await(object, kLongestPollMs, [&] {
    // Another thread may have taken that step meanwhile.
    const Step* step = order_.Next(object.name());
    became_ready = step != nullptr && order_.Due(*step) && ready(step->what);
    return became_ready;
  });
  return became_ready;
}

ssize_t Sequencer::Arrange(const api::Object& cq, CompletionQueue& queue,
                           bool polling) {
  ssize_t found = 0;
  ReadyToRead(cq, polling, [&](absl::string_view what) {
    found = BringForward(queue, what);
    return found != 0;
  });
  return found;
}

uint64_t Sequencer::ReadCounter(const api::Object& counter, uint64_t shown,
                                absl::FunctionRef<uint64_t()> value) {
  uint64_t given = value();
  if (following() &&
      !ReadyToRead(counter, /*polling=*/true, [&](absl::string_view what) {
        return absl::SimpleAtoi(what, &given) && given <= value();
      })) {
    given = shown;
  }
  if (given == shown) {
    NoteEmptyPoll(counter);
  } else {
    Note(counter.name(), Step::kRead, absl::StrCat(given));
  }
  return given;
}

void Sequencer::NoteRead(const api::Object& cq, CompletionQueue& queue,
                         size_t count) {
  if (count == 0) return;
  std::string what;
  for (size_t i = 0; i < count; ++i) {
    absl::StrAppend(&what, i == 0 ? "" : " ", NameOf(queue.Peek(i)));
  }
  Note(cq.name(), Step::kRead, what);
}

void Sequencer::NoteError(const api::Object& cq, const api::Failure& failure) {
  Note(cq.name(), Step::kRead,
       absl::StrCat(kErrorOf, NameOf(failure.completion)));
}

}  // namespace fisim::engine
