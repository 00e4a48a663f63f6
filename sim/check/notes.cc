#include "sim/check/notes.h"

#include <memory>

namespace fisim::check {
namespace {

std::unique_ptr<Notes> MakeNotes(api::Object& object) {
  switch (object.object_class()) {
    case api::Class::kDomain:
      return std::make_unique<DomainNotes>();
    case api::Class::kEndpoint: {
      auto notes = std::make_unique<EndpointNotes>();
      notes->endpoint = object.As<api::Endpoint>();
      return notes;
    }
    case api::Class::kAv:
      return std::make_unique<AvNotes>();
    case api::Class::kRegion:
      return std::make_unique<RegionNotes>();
    case api::Class::kCq:
    case api::Class::kCounter:
    case api::Class::kEq:
    case api::Class::kWaitSet:
      return std::make_unique<QueueNotes>();
    default:
      return std::make_unique<Notes>();
  }
}

}  // namespace

Notes& NotesOf(api::Object& object) {
  if (object.annotation == nullptr) {
    std::unique_ptr<Notes> notes = MakeNotes(object);
    notes->forks = fork_count;
    object.annotation = std::move(notes);
  }
  return static_cast<Notes&>(*object.annotation);
}

api::Domain* DomainOf(api::Object& object) {
  for (api::Object* each = &object; each != nullptr; each = each->parent()) {
    if (auto* domain = each->As<api::Domain>()) return domain;
  }
  return nullptr;
}

}  // namespace fisim::check
