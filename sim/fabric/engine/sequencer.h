// Writes down the order in which this process sees what others do, and in a
// replay holds packets, posts and entries back until they come in that order.
//
// Only requests are ordered. A reply shows only through an entry, so it is
// enough to order the entries.
#ifndef SIM_FABRIC_ENGINE_SEQUENCER_H_
#define SIM_FABRIC_ENGINE_SEQUENCER_H_

#include <sys/types.h>

#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "sim/api/object.h"
#include "sim/api/operation.h"
#include "sim/decide/choice/order.h"
#include "sim/fabric/wire/header.h"

namespace fisim::engine {

class CompletionQueue;
class Port;
class World;
struct Context;
struct Peer;

// All of it needs the layer's lock. The calls that wait may release it.
class Sequencer {
 public:
  class Listener {
   public:
    virtual void OnEndpoint() = 0;

   protected:
    ~Listener() = default;
  };

  // Attaches itself to `world`, which it must outlive.
  Sequencer(World& world, choice::Order& order, Listener& listener);

  bool following() const { return order_.following(); }
  void NoteEndpoint() { listener_.OnEndpoint(); }

  // Whether the packet must wait for its turn. The port is then looked at again
  // when that may have come.
  bool Holds(Port& port, Peer& peer, const wire::Header& header);
  void NoteTake(const Port& port, Peer& peer, const wire::Header& header);

  void NotePost(const Context& context, const api::Operation& operation,
                bool accepted);
  [[gnu::noinline]] void NoteRefusal(const Context& context);
  // While following: posts, or refuses, as the recording says.
  [[gnu::noinline]] ssize_t PostInOrder(Context& context,
                                        const api::Operation& operation);
  // Before a cancellation, which races with the packets.
  void NoteCancel(Context& context);

  // While following: brings the entries that are due to the front, and returns
  // how many they are, or -FI_EAVAIL for an error. With `polling`, it also
  // keeps to the number of empty polls that came before them.
  ssize_t Arrange(const api::Object& cq, CompletionQueue& queue, bool polling);
  // Before the first `count` entries are given out.
  void NoteRead(const api::Object& cq, CompletionQueue& queue, size_t count);
  void NoteError(const api::Object& cq, const api::Failure& failure);
  void NoteEmptyPoll(const api::Object& object);

  // What a read of a counter's successes gives. `shown` is what it gave last.
  uint64_t ReadCounter(const api::Object& counter, uint64_t shown,
                       absl::FunctionRef<uint64_t()> value);

 private:
  using Actor = choice::Order::Actor;
  using Phrase = choice::Phrase;

  // What steps call an object, and the entries of an endpoint's operations.
  struct Names {
    Actor* actor = nullptr;
    std::optional<choice::TextId> entry;
    std::optional<choice::TextId> entry_at_offset;
  };

  // Whether the next read of `object` is due, and `ready` for it. `polling` is
  // as for Arrange.
  bool ReadyToRead(const api::Object& object, bool polling,
                   absl::FunctionRef<bool(absl::string_view what)> ready);
  void Note(const api::Object& object, choice::Step::Kind kind,
            std::span<const Phrase> what);
  // Makes progress on every port until `done`, or the end of following.
  void Await(const api::Object& object, int timeout_ms,
             absl::FunctionRef<bool()> done);
  void CheckPatience();
  [[gnu::noinline]] void NoteEntries(const api::Object& cq,
                                     CompletionQueue& queue, size_t count);
  [[gnu::noinline]] void NoteMultiReceive(const api::Operation& operation);
  [[gnu::noinline]] Names& Meet(api::ObjectId id);
  void AwaitTakes(Context& context);
  bool Refuses(Context& context, const Phrase& what);
  ssize_t BringForward(CompletionQueue& queue, absl::string_view what);

  Names& NamesOf(api::ObjectId id);
  Actor& ActorOf(const api::Object& object);
  Phrase Describe(const api::Operation& operation);
  Phrase Describe(Peer& peer, const wire::Header& header);
  [[gnu::noinline]] choice::TextId DefinePost(api::Call call);
  [[gnu::noinline]] choice::TextId DefineTake(const wire::Header& header);
  [[gnu::noinline]] void DefineEntries(api::ObjectId endpoint, Names& names);
  [[gnu::noinline]] std::optional<uint64_t> OffsetOf(
      const api::Completion& completion) const;
  Phrase Describe(const api::Completion& completion);
  std::string Spell(const Phrase& phrase) { return order_.Spell({&phrase, 1}); }

  World& world_;
  choice::Order& order_;
  Listener& listener_;
  bool holding_ = false;

  const Phrase an_operation_;
  const Phrase an_error_of_;
  const choice::TextId a_number_;
  std::array<std::optional<choice::TextId>, api::kCallCount> posts_;
  std::vector<Names> names_;  // By ObjectId.
  std::span<Names> known_;    // The same, with a size that takes no division.
  std::vector<Phrase> entries_;

  // The entries of one multi-receive buffer are told apart by their offsets.
  absl::flat_hash_map<std::pair<api::ObjectId, uint32_t>, iovec> multi_buffers_;
  // The endpoints whose last post was refused.
  absl::flat_hash_set<api::ObjectId> refusing_;
};

}  // namespace fisim::engine

#endif  // SIM_FABRIC_ENGINE_SEQUENCER_H_
