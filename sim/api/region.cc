#include "sim/api/region.h"

#include "sim/api/endpoint.h"

namespace fisim::api {
namespace {

bool StartsDisabled(int mr_mode, uint64_t flags) {
  return (mr_mode & FI_MR_ENDPOINT) != 0 ||
         ((mr_mode & FI_MR_RMA_EVENT) != 0 && (flags & FI_RMA_EVENT) != 0);
}

}  // namespace

Region::Region(Domain& domain, const Registration& registration)
    : Object(domain, kClass, FI_CLASS_MR),
      iov_(registration.iov.begin(), registration.iov.end()),
      access_(registration.access),
      flags_(registration.flags),
      enabled_(!StartsDisabled(domain.attributes().mr_mode, flags_)) {}

void Region::NoteBinding(Object& other, uint64_t /*flags*/) {
  if (const auto* bound = other.As<Endpoint>()) {
    // A context is reached at the address of its scalable endpoint.
    Object* owner = bound->base().parent();
    endpoint_ =
        owner->As<Endpoint>() != nullptr ? owner->id() : bound->base().id();
  } else {
    Hold(other);
  }
}

void Region::NoteControl(int command, void* /*argument*/) {
  if (command == FI_ENABLE) enabled_ = true;
}

}  // namespace fisim::api
