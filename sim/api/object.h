// What every libfabric object has, whoever sits behind it.
//
// The classes of this package own the ops tables and the facts that any
// observer can know: the attributes that an object was opened with, what it is
// bound to, and whether it is closed. A backend derives from them, and does the
// work in their virtual methods. Those run with the layer's lock held, and
// return what the libfabric call of the same name does.
#ifndef SIM_API_OBJECT_H_
#define SIM_API_OBJECT_H_

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_eq.h>
#include <rdma/fi_errno.h>

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "sim/api/operation.h"
#include "sim/api/runtime.h"

namespace fisim::api {

class Layer;

enum class Class : uint8_t {
  kFabric,
  kDomain,
  kEndpoint,
  kAv,
  kRegion,
  kCq,
  kCounter,
  kEq,
  kWaitSet,
  kPollSet,
  kConnectionRequest,
};
inline constexpr size_t kClassCount =
    static_cast<size_t>(Class::kConnectionRequest) + 1;

// A process, real or simulated.
struct Rank {
  RankId id = RankId::kMain;
  std::string name;
  bool crashed = false;
  // Its calls that make progress: reads, waits and polls.
  uint64_t polls = 0;
  std::array<uint32_t, kClassCount> opened{};
};

// The watcher's own notes on an object.
class Annotation {
 public:
  virtual ~Annotation() = default;
};

class Object {
 public:
  Object(const Object&) = delete;
  Object& operator=(const Object&) = delete;
  virtual ~Object() = default;

  // The object behind a fid that one of our ops tables was called on.
  static Object& Of(const void* fid) {
    return *reinterpret_cast<const Handle*>(static_cast<const char*>(fid) -
                                            offsetof(Handle, fid))
                ->object;
  }
  // The same for any other argument: null if `candidate` is not ours, or is no
  // object at all.
  static Object* Find(const ::fid* candidate);

  // Null if this is of another class.
  template <typename T>
  T* As() {
    return class_ == T::kClass ? static_cast<T*>(this) : nullptr;
  }

  ::fid* fid() { return &handle_.fid; }
  Layer& layer() const { return layer_; }
  Rank& rank() const { return rank_; }
  Class object_class() const { return class_; }
  ObjectId id() const { return id_; }
  const std::string& name() const { return name_; }  // "client/ep0".
  // What it was opened from; null for a fabric. Like all that it holds, the
  // parent may be gone once this object is closed.
  Object* parent() const { return parent_; }
  // The fabric's fi_fabric_attr::api_version.
  uint32_t api_version() const { return api_version_; }
  bool closed() const { return closed_; }

  // The objects that must stay open while this one is, and the converse count.
  std::span<Object* const> held() const { return held_; }
  uint32_t holders() const { return holders_; }
  void Hold(Object& other);
  void Unhold(Object& other);

  // Called once the object has its name and id. If it fails, so does the call
  // that opens it.
  virtual int Start() { return 0; }
  // Refuses while other objects hold this one, else calls Teardown.
  virtual int Close();
  // Releases all that the backend has behind this object.
  virtual void Teardown() {}
  virtual int Bind(Object& /*other*/, uint64_t /*flags*/) { return -FI_ENOSYS; }
  virtual int Control(int /*command*/, void* /*argument*/) {
    return -FI_ENOSYS;
  }
  virtual int OpenOps(const char* name, uint64_t flags, void** ops,
                      void* context);
  virtual int SetOps(const char* /*name*/, uint64_t /*flags*/, void* /*ops*/,
                     void* /*context*/) {
    return -FI_ENOSYS;
  }

  // A bind, fi_trywait, fi_poll_add or fi_poll_del that names an object which
  // is not this layer's.
  virtual int CallWithForeign(Call /*call*/, std::span<::fid* const> /*fids*/,
                              uint64_t /*flags*/) {
    return -FI_EINVAL;
  }

  // Called after Bind and Control have succeeded, to note what they changed.
  virtual void NoteBinding(Object& other, uint64_t /*flags*/) { Hold(other); }
  virtual void NoteControl(int /*command*/, void* /*argument*/) {}

  std::unique_ptr<Annotation> annotation;
  // Set by the watcher as it opens, if threads may not share it freely.
  bool confined = false;
  // Set by the backend if the object works with something that the layer cannot
  // see, as under fi_peer(3). The watcher then judges none of its calls.
  bool opaque = false;

 protected:
  // What the application holds a pointer into.
  struct Handle {
    Object* object;
    union {
      fid_ep ep;  // The largest; also stands for fid_pep and fid_stx.
      ::fid fid;
      fid_fabric fabric;
      fid_domain domain;
      fid_av av;
      fid_mr mr;
      fid_cq cq;
      fid_cntr cntr;
      fid_eq eq;
      fid_wait wait;
      fid_poll poll;
    };
  };

  Object(Layer& layer, uint32_t api_version, Class object_class, size_t fclass);
  Object(Object& parent, Class object_class, size_t fclass);

  Handle handle_{};

 private:
  friend class Layer;

  Layer& layer_;
  Rank& rank_;
  Object* parent_ = nullptr;
  Class class_;
  bool closed_ = false;
  ObjectId id_ = ObjectId::kNone;
  uint32_t api_version_;
  uint32_t holders_ = 0;
  size_t slot_ = 0;  // In the layer's list of open objects.
  absl::InlinedVector<Object*, 4> held_;
  std::string name_;
};

// A new object, or the negative code that opening it failed with.
template <typename T>
struct Opened {
  template <std::derived_from<T> U>
  Opened(std::unique_ptr<U> opened)  // NOLINT(google-explicit-constructor)
      : object(std::move(opened)) {}
  Opened(int code) : error(code) {}  // NOLINT(google-explicit-constructor)

  std::unique_ptr<T> object;
  int error = 0;
};

}  // namespace fisim::api

#endif  // SIM_API_OBJECT_H_
