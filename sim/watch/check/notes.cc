#include "sim/watch/check/notes.h"

#include <memory>

namespace fisim::check {
namespace {

std::unique_ptr<Notes> NewNotes(api::Object& object) {
  switch (object.object_class()) {
    case api::Class::kDomain:
      return std::make_unique_for_overwrite<DomainNotes>();
    case api::Class::kEndpoint: {
      auto notes = std::make_unique_for_overwrite<EndpointNotes>();
      notes->endpoint = object.As<api::Endpoint>();
      return notes;
    }
    case api::Class::kAv:
      return std::make_unique_for_overwrite<AvNotes>();
    case api::Class::kRegion:
      return std::make_unique_for_overwrite<RegionNotes>();
    case api::Class::kCq:
    case api::Class::kCounter:
    case api::Class::kEq:
    case api::Class::kWaitSet:
      return std::make_unique_for_overwrite<QueueNotes>();
    default:
      return std::make_unique_for_overwrite<Notes>();
  }
}

}  // namespace

[[gnu::noinline]] Notes& MakeNotes(api::Object& object) {
  object.annotation = NewNotes(object);
  auto& notes = static_cast<Notes&>(*object.annotation);
  notes.forks = fork_count;
  return notes;
}

api::Domain* DomainOf(api::Object& object) {
  for (api::Object* each = &object; each != nullptr; each = each->parent()) {
    if (auto* domain = each->As<api::Domain>()) return domain;
  }
  return nullptr;
}

}  // namespace fisim::check
