#include "sim/api/object.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "sim/api/call_scope.h"
#include "sim/api/endpoint.h"
#include "sim/api/guard.h"
#include "sim/api/layer.h"

namespace fisim::api {
namespace {

int Close(fid* handle) {
  Object& object = Object::Of(handle);
  const CallScope scope(object, Call::kClose);
  Invocation invocation{Call::kClose, object};
  const ssize_t result =
      InvokeInScope(scope, invocation, [&] { return object.Close(); });
  if (result == 0 && !object.closed()) object.layer().Retire(object);
  return static_cast<int>(result);
}

Call BindCall(const Object& object) {
  switch (object.object_class()) {
    case Class::kRegion:
      return Call::kMrBind;
    case Class::kAv:
      return Call::kAvBind;
    case Class::kDomain:
      return Call::kDomainBind;
    default:
      return Call::kEpBind;
  }
}

int Bind(fid* handle, fid* other_handle, uint64_t flags) {
  Object& object = Object::Of(handle);
  Object* other = Object::Find(other_handle);
  return Invoke({BindCall(object), object, {}, flags, other}, [&] {
    if (other == nullptr || &other->layer() != &object.layer()) {
      return object.CallWithForeign(BindCall(object), {&other_handle, 1},
                                    flags);
    }
    const int result = object.Bind(*other, flags);
    if (result == 0) object.NoteBinding(*other, flags);
    return result;
  });
}

Call ControlCall(const Object& object, int command) {
  switch (command) {
    case FI_ENABLE:
      return object.object_class() == Class::kRegion ? Call::kMrEnable
                                                     : Call::kEnable;
    case FI_GET_RAW_MR:
      return Call::kMrRawAttr;
    case FI_MAP_RAW_MR:
      return Call::kMrMapRaw;
    case FI_UNMAP_KEY:
      return Call::kMrUnmapKey;
    default:
      return Call::kControl;
  }
}

// It is no call of the program's, so no rule and no fault applies to it.
int Attribute(Object& endpoint, const PostedFor& place) {
  if (Watcher* watcher = endpoint.layer().watcher()) {
    const util::Hold hold(endpoint.layer());
    watcher->OnPostedFor(endpoint, place);
  }
  return 0;
}

int Control(fid* handle, int command, void* argument) {
  Object& object = Object::Of(handle);
  if (command == kPostedFor && argument != nullptr) {
    return Attribute(object, *static_cast<const PostedFor*>(argument));
  }
  auto* endpoint = object.As<Endpoint>();
  if (command == FI_ALIAS && endpoint != nullptr && argument != nullptr) {
    const auto& alias = *static_cast<struct fi_alias*>(argument);
    return InvokeOpen({Call::kEpAlias, object, {}, alias.flags},
                      handle->context, alias.fid,
                      [&] { return endpoint->OpenAlias(alias.flags); });
  }
  return Invoke({ControlCall(object, command), object,
                 ControlArguments{command, argument}},
                [&] {
                  const int result = object.Control(command, argument);
                  if (result == 0) object.NoteControl(command, argument);
                  return result;
                });
}

int OpenOps(fid* handle, const char* name, uint64_t flags, void** ops,
            void* context) {
  Object& object = Object::Of(handle);
  return Invoke({Call::kOpenOps, object, {}, flags}, [&] {
    if (name == nullptr || ops == nullptr) return -FI_EINVAL;
    return object.OpenOps(name, flags, ops, context);
  });
}

int SetOps(fid* handle, const char* name, uint64_t flags, void* ops,
           void* context) {
  Object& object = Object::Of(handle);
  return Invoke({Call::kOpenOps, object, {}, flags},
                [&] { return object.SetOps(name, flags, ops, context); });
}

int WriteName(const fid* handle, char* buffer, size_t size) {
  return absl::SNPrintF(buffer, size, "%s", Object::Of(handle).name());
}

fi_ops object_ops = {sizeof(fi_ops), Close,     Bind,  Control,
                     OpenOps,        WriteName, SetOps};

}  // namespace

// The table itself may have been swapped for a copy that intercepts calls.
Object* Object::Find(const ::fid* candidate) {
  if (candidate == nullptr) return nullptr;
  Guard guard;
  const auto* ops = guard.Load<const fi_ops*>(&candidate->ops);
  const bool ours =
      !guard.failed() && ops != nullptr &&
      guard.Load<size_t>(&ops->size) > offsetof(fi_ops, tostr) &&
      guard.Load<decltype(ops->tostr)>(&ops->tostr) == WriteName &&
      !guard.failed();
  return ours ? &Of(candidate) : nullptr;
}

Object::Object(Layer& layer, uint32_t api_version, Class object_class,
               size_t fclass)
    : layer_(layer),
      rank_(layer.CurrentRank()),
      class_(object_class),
      api_version_(api_version) {
  handle_.object = this;
  handle_.fid = {.fclass = fclass, .ops = &object_ops};
}

Object::Object(Object& parent, Class object_class, size_t fclass)
    : Object(parent.layer_, parent.api_version_, object_class, fclass) {
  parent_ = &parent;
  opaque = parent.opaque;
}

void Object::Hold(Object& other) {
  held_.push_back(&other);
  ++other.holders_;
}

void Object::Unhold(Object& other) {
  auto* found = std::ranges::find(held_, &other);
  if (found == held_.end()) return;
  held_.erase(found);
  --other.holders_;
}

int Object::Close() {
  if (holders_ != 0) return -FI_EBUSY;
  Teardown();
  return 0;
}

int Object::OpenOps(const char* name, uint64_t /*flags*/, void** ops,
                    void* /*context*/) {
  return layer_.OpenOps(*this, name, ops);
}

}  // namespace fisim::api
