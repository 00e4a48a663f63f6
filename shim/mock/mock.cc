#include "fisim/mock.h"

#include <atomic>
#include <map>
#include <memory>
#include <utility>

#include "shim/mock/calls.h"
#include "shim/mock/tables.h"
#include "sim/util/mutex.h"

namespace fisim {
namespace {

// It stays until its object is closed, and so a mock that ends first need not
// touch an object, which a crash may have freed.
struct Watched {
  explicit Watched(fid* object) : tables(object) {}

  shim::Tables tables;
  std::atomic<MockOps*> mock = nullptr;
};

class Registry {
 public:
  static Registry& Get() {
    static auto* const registry = new Registry;
    return *registry;
  }

  std::shared_ptr<Watched> Find(const void* object) {
    const util::Hold lock(mutex_);
    const auto found = objects_.find(object);
    return found == objects_.end() ? nullptr : found->second;
  }
  void Add(const void* object, std::shared_ptr<Watched> watched) {
    const util::Hold lock(mutex_);
    objects_[object] = std::move(watched);
  }
  void Remove(const void* object) {
    const util::Hold lock(mutex_);
    objects_.erase(object);
  }
  void Forget(const MockOps* mock) {
    const util::Hold lock(mutex_);
    for (const auto& [object, watched] : objects_) {
      if (watched->mock == mock) watched->mock = nullptr;
    }
  }

 private:
  util::Mutex mutex_;
  std::map<const void*, std::shared_ptr<Watched>> objects_
      ABSL_GUARDED_BY(mutex_);
};

// One call on a watched object. Only the outermost goes to the mock: the others
// come from its actions, or from a provider that calls its own tables.
class Call {
 public:
  explicit Call(const void* object)
      : watched_(Registry::Get().Find(object)), outermost_(depth_++ == 0) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() { --depth_; }

  // Null if the call is for the provider.
  MockOps* mock() const { return outermost_ ? watched_->mock.load() : nullptr; }
  Watched& watched() const { return *watched_; }
  template <typename Table>
  const Table& provider() const {
    return watched_->tables.Original<Table>();
  }

 private:
  static inline thread_local int depth_ = 0;

  const std::shared_ptr<Watched> watched_;
  const bool outermost_;
};

// Some entries take a plain fid where their function takes a typed one.
struct AnyFid {
  template <typename Fid>
  operator Fid*() const {  // NOLINT(google-explicit-constructor)
    return static_cast<Fid*>(object);
  }

  void* object;
};

template <typename Argument>
void WatchIfOpened(MockOps& mock, Argument argument) {
  if constexpr (requires { (*argument)->fid.fclass; }) {
    mock.Watch(&(*argument)->fid);
  }
}

// The entry that takes the place of `kEntry`, and calls `kMethod`.
template <auto kEntry, auto kMethod>
struct Route;

template <typename Table, typename Result, typename Fid, typename... Arguments,
          Result (*Table::*kEntry)(Fid*, Arguments...), auto kMethod>
struct Route<kEntry, kMethod> {
  static Result Enter(Fid* object, Arguments... arguments) {
    const Call call(object);
    if (MockOps* mock = call.mock()) {
      return (mock->*kMethod)(AnyFid{object}, arguments...);
    }
    const Result result =
        (call.provider<Table>().*kEntry)(object, arguments...);
    if (MockOps* mock = call.watched().mock; mock != nullptr && result == 0) {
      (WatchIfOpened(*mock, arguments), ...);
    }
    return result;
  }

  static void Install(shim::Tables& tables) {
    auto& entry = tables.Copy<Table>().*kEntry;
    if (entry != nullptr) entry = Enter;
  }
};

void Install(shim::Tables& tables);

template <typename Body>
int WithOwnTables(const Call& call, Body body) {
  shim::Tables& tables = call.watched().tables;
  tables.Remove();
  const int result = body();
  Install(tables);
  return result;
}

bool IsEndpoint(const fid* object) {
  return object->fclass == FI_CLASS_EP || object->fclass == FI_CLASS_TX_CTX ||
         object->fclass == FI_CLASS_RX_CTX;
}

int Bind(fid* object, fid* other, uint64_t flags) {
  const Call call(object);
  if (!IsEndpoint(object)) {
    return call.provider<fi_ops>().bind(object, other, flags);
  }
  if (MockOps* mock = call.mock()) {
    return mock->fi_ep_bind(AnyFid{object}, other, flags);
  }
  return WithOwnTables(call,
                       [&] { return object->ops->bind(object, other, flags); });
}

int Control(fid* object, int command, void* argument) {
  const Call call(object);
  if (!IsEndpoint(object) || (command != FI_ENABLE && command != FI_ALIAS)) {
    return call.provider<fi_ops>().control(object, command, argument);
  }
  if (MockOps* mock = call.mock(); mock != nullptr && command == FI_ENABLE) {
    return mock->fi_enable(AnyFid{object});
  }
  return WithOwnTables(call,
                       [&] { return fi_control(object, command, argument); });
}

int Close(fid* object) {
  const Call call(object);
  if (MockOps* mock = call.mock()) return mock->fi_close(object);
  // Once it is closed, another thread may open an object at this address.
  std::shared_ptr<Watched> watched = Registry::Get().Find(object);
  watched->tables.Remove();
  Registry::Get().Remove(object);
  const int result = fi_close(object);
  if (result != 0) {
    Registry::Get().Add(object, watched);
    Install(watched->tables);
  }
  return result;
}

void Install(shim::Tables& tables) {
  tables.Install();
  tables.Copy<fi_ops>().close = Close;
  tables.Copy<fi_ops>().bind = Bind;
  tables.Copy<fi_ops>().control = Control;
#define FISIM_ROUTE(function, table, entry) \
  Route<&table::entry, &MockOps::function>::Install(tables);
  FISIM_MOCKED_CALLS(FISIM_ROUTE)
#undef FISIM_ROUTE
}

}  // namespace

MockOps::MockOps() {
#define FISIM_PASS_ON(function, ...) \
  ON_CALL(*this, function).WillByDefault(::function);
  FISIM_MOCKED_CALLS(FISIM_PASS_ON)
  FISIM_PASS_ON(fi_ep_bind)
  FISIM_PASS_ON(fi_enable)
  FISIM_PASS_ON(fi_close)
#undef FISIM_PASS_ON
}

MockOps::MockOps(fid* object) : MockOps() { Watch(object); }
MockOps::MockOps(Endpoint& endpoint) : MockOps() { Watch(endpoint); }
MockOps::~MockOps() { Registry::Get().Forget(this); }

void MockOps::Watch(fid* object) {
  std::shared_ptr<Watched> watched = Registry::Get().Find(object);
  if (watched == nullptr || !watched->tables.installed()) {
    watched = std::make_shared<Watched>(object);
    Registry::Get().Add(object, watched);
    Install(watched->tables);
  }
  watched->mock = this;
}

void MockOps::Watch(Endpoint& endpoint) {
  const auto watch = [this](auto*... objects) {
    ((objects != nullptr ? Watch(&objects->fid) : void()), ...);
  };
  watch(endpoint.ep(), endpoint.tx_cq(), endpoint.rx_cq(), endpoint.av(),
        endpoint.eq(), endpoint.domain());
}

}  // namespace fisim
