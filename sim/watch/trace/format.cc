#include "sim/watch/trace/format.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "sim/fabric/profile/names.h"

namespace fisim::trace {
namespace {

bool HasSender(const api::Event& event) {
  return event.type == api::Event::kUnexpected ||
         event.type == api::Event::kMatch || event.type == api::Event::kAccess;
}

// What the glossary calls `number`, or else `unknown` and the number.
std::string LookUp(api::Layer& layer,
                   std::string (api::Glossary::*ask)(uint64_t),
                   absl::string_view unknown, uint64_t number) {
  api::Glossary* glossary = layer.recorder().glossary();
  std::string name = glossary != nullptr ? (glossary->*ask)(number) : "";
  return name.empty() ? absl::StrCat(unknown, " ", number) : name;
}

}  // namespace

std::string Namer::Name(api::ObjectId id) {
  if (id == api::ObjectId::kNone) return "";
  auto [known, added] = objects_.try_emplace(id);
  if (added) {
    const api::Object* object = layer_.FindObject(id);
    known->second = object != nullptr
                        ? object->name()
                        : absl::StrCat("object ", static_cast<uint32_t>(id));
  }
  return known->second;
}

std::string Namer::Addressee(const api::Event& post) {
  const bool any = post.peer == FI_ADDR_UNSPEC;
  if (any && api::IsReceive(api::KindOf(post.call))) return "";
  api::Glossary* glossary = layer_.recorder().glossary();
  std::string name = glossary != nullptr
                         ? glossary->NameOfAddressee(post.object, post.peer)
                         : "";
  return !name.empty() || any ? name : absl::StrCat("fi_addr ", post.peer);
}

Entry Namer::Name(const api::Event& event) {
  Entry entry{
      .type = event.type, .object = Name(event.object), .number = event.number};
  if (event.error != 0) {
    entry.error = profile::NameOf(profile::kErrnoNames, event.error);
  }
  switch (event.type) {
    case api::Event::kOpen:
    case api::Event::kFinish:
      break;
    case api::Event::kClose:
      objects_.erase(event.object);
      break;
    case api::Event::kListen:
      entry.location = event.peer;
      break;
    case api::Event::kPost:
      entry.call = std::string(api::Name(event.call));
      entry.peer = Addressee(event);
      if (api::IsTagged(api::KindOf(event.call))) entry.tag = event.tag;
      entry.bytes = event.bytes;
      break;
    case api::Event::kRefuse:
      entry.call = std::string(api::Name(event.call));
      entry.times = event.bytes;
      break;
    case api::Event::kFault:
      if (!api::IsTransfer(event.call))
        entry.call = std::string(api::Name(event.call));
      entry.fault =
          LookUp(layer_, &api::Glossary::NameOfFault, "rule", event.tag);
      break;
    case api::Event::kUnexpected:
    case api::Event::kMatch:
    case api::Event::kAccess:
      entry.peer = LookUp(layer_, &api::Glossary::NameOfLocation, "location",
                          event.peer);
      entry.location = event.peer;
      entry.peer_number = event.peer_number;
      if (event.type != api::Event::kMatch)
        entry.call = std::string(api::Name(event.call));
      if (api::IsTagged(api::KindOf(event.call))) entry.tag = event.tag;
      entry.bytes = event.bytes;
      break;
    case api::Event::kRead:
      // A transmit's entry may hold anything in its tag and length.
      break;
    case api::Event::kCrash:
      entry.object =
          LookUp(layer_, &api::Glossary::NameOfRank, "rank", event.tag);
      break;
  }
  return entry;
}

std::string FormatEvents(api::Layer& layer,
                         std::span<const api::Event> events) {
  Namer namer(layer);
  std::string text;
  for (const api::Event& event : events) {
    absl::StrAppend(&text, Describe(namer.Name(event)), "\n");
  }
  return text;
}

std::vector<api::Event> LastEvents(api::Layer& layer,
                                   std::span<const api::OperationId> operations,
                                   size_t limit) {
  Namer namer(layer);
  absl::flat_hash_set<std::pair<api::ObjectId, uint32_t>> here;
  absl::flat_hash_set<std::pair<std::string, uint32_t>> at_peers;
  for (const api::OperationId& id : operations) {
    here.emplace(id.endpoint, id.number);
    at_peers.emplace(namer.Name(id.endpoint), id.number);
    // A context sends under the name of its scalable endpoint.
    const api::Object* object = layer.FindObject(id.endpoint);
    if (object != nullptr && !object->closed() && object->parent() != nullptr) {
      at_peers.emplace(object->parent()->name(), id.number);
    }
  }
  std::vector<api::Event> events = layer.recorder().Recent();
  std::erase_if(events, [&](const api::Event& event) {
    return !here.contains({event.object, event.number}) &&
           !here.contains({event.object, 0}) &&
           !(HasSender(event) &&
             at_peers.contains({namer.Name(event).peer, event.peer_number}));
  });
  const size_t excess = events.size() - std::min(events.size(), limit);
  events.erase(events.begin(), events.begin() + static_cast<ptrdiff_t>(excess));
  return events;
}

}  // namespace fisim::trace
