#include "sim/api/layer.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "absl/strings/string_view.h"
#include "sim/api/endpoint.h"

namespace fisim::api {
namespace {

constexpr absl::string_view kClassNames[] = {
    "/fabric", "/domain", "/ep",   "/av",   "/mr",     "/cq",
    "/cntr",   "/eq",     "/wait", "/poll", "/connreq"};
static_assert(std::size(kClassNames) == kClassCount);

// Pins, recordings and fault scripts know all that can be posted to as "ep". A
// shared transmit context has a name of its own, but still takes a number.
absl::string_view ClassName(Object& object) {
  const auto* endpoint = object.As<Endpoint>();
  return endpoint != nullptr && endpoint->role() == Role::kSharedTx
             ? "/stx"
             : kClassNames[static_cast<size_t>(object.object_class())];
}

// StrCat is slower, and every registration comes here.
void Name(Object& object, uint32_t number, std::string& name) {
  std::array<char, 10> digits;
  char* first = digits.end();
  do {
    *--first = static_cast<char>('0' + number % 10);
  } while ((number /= 10) != 0);
  const absl::string_view kind = ClassName(object);
  name.append(object.rank().name)
      .append(kind.data(), kind.size())
      .append(first, digits.end() - first);
}

// Objects are torn down newest first, except that endpoints use shared contexts
// and other objects that were opened after them.
int Urgency(Object& object) {
  const auto* endpoint = object.As<Endpoint>();
  if (endpoint == nullptr) return 0;
  return endpoint->role() == Role::kSharedRx ||
                 endpoint->role() == Role::kSharedTx
             ? 1
             : 2;
}

}  // namespace

int Layer::Adopt(std::unique_ptr<Object> object, void* context) {
  Object& adopted = *object;
  const auto index = static_cast<size_t>(adopted.class_);
  adopted.id_ = ObjectId{++last_id_};
  Name(adopted, adopted.rank_.opened[index]++, adopted.name_);
  adopted.fid()->context = context;
  if (int error = adopted.Start()) return error;
  adopted.slot_ = open_.size();
  if (adopted.parent_ != nullptr) adopted.Hold(*adopted.parent_);
  open_.push_back(std::move(object));
  recorder_.Record({.type = Event::kOpen, .object = adopted.id_});
  return 0;
}

void Layer::Retire(Object& object) {
  recorder_.Record({.type = Event::kClose, .object = object.id_});
  if (watcher_ != nullptr) watcher_->OnRetire(object);
  for (Object* held : object.held_) --held->holders_;
  object.held_.clear();
  object.closed_ = true;

  std::swap(open_[object.slot_], open_.back());
  open_[object.slot_]->slot_ = object.slot_;
  closed_.push_back(std::move(open_.back()));
  open_.pop_back();
  // The threads that made calls before have nothing left to make them on.
  if (open_.empty() && runtime_ == nullptr) only_caller_ = this;
  // An object that was lost in a crash may still be held from another rank.
  if (closed_.size() > kClosedObjectsKept && closed_.front()->holders_ == 0) {
    closed_.pop_front();
  }
}

void Layer::Abandon(const Rank* rank) {
  std::vector<Object*> doomed;
  for (const auto& object : open_) {
    if (rank == nullptr || &object->rank_ == rank)
      doomed.push_back(object.get());
  }
  std::sort(doomed.begin(), doomed.end(), [](Object* a, Object* b) {
    return std::pair(Urgency(*a), a->id_) > std::pair(Urgency(*b), b->id_);
  });
  for (Object* object : doomed) object->Teardown();
  for (Object* object : doomed) {
    if (!object->closed_) Retire(*object);
  }
}

void Layer::Dissolve() {
  Abandon(nullptr);
  closed_.clear();
}

Object* Layer::FindObject(ObjectId id) const {
  const auto has_id = [id](const auto& object) { return object->id_ == id; };
  if (auto it = std::ranges::find_if(open_, has_id); it != open_.end()) {
    return it->get();
  }
  auto it = std::ranges::find_if(closed_, has_id);
  return it == closed_.end() ? nullptr : it->get();
}

}  // namespace fisim::api
