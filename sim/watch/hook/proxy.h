// What every object of the relay has: a real object that it stands for.
#ifndef SIM_WATCH_HOOK_PROXY_H_
#define SIM_WATCH_HOOK_PROXY_H_

#include <rdma/fabric.h>

#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "sim/api/object.h"
#include "sim/watch/hook/extensions.h"
#include "sim/watch/hook/relay.h"

namespace fisim::hook {

class AnyProxy {
 public:
  virtual ~AnyProxy() = default;
  virtual fid* real_fid() const = 0;
  // Copies what the application reads straight from the object.
  virtual void Refresh() {}
};

// The real object behind one of ours. Any other is itself.
template <typename Fid>
Fid* RealOf(Fid* handle) {
  const auto* proxy = dynamic_cast<const AnyProxy*>(
      api::Object::Find(reinterpret_cast<const fid*>(handle)));
  return proxy != nullptr ? reinterpret_cast<Fid*>(proxy->real_fid()) : handle;
}

// `Base` is a class of sim/api, and `Fid` the real object's type.
template <typename Base, typename Fid>
class Proxy : public Base, public AnyProxy {
 public:
  template <typename... Arguments>
  explicit Proxy(Fid* real, Arguments&&... arguments)
      : Base(std::forward<Arguments>(arguments)...), real_(real) {}

  Fid* real() const { return real_; }
  fid* real_fid() const override { return &real_->fid; }
  Relay& relay() const { return static_cast<Relay&>(this->layer()); }

  int Start() override {
    relay().proxies()[real_fid()] = this;
    ExchangeInExtensions(this->fid(), real_fid());
    return Base::Start();
  }

  // Whether it may be closed is the provider's to say.
  int Close() override {
    const int result = fi_close(real_fid());
    if (result == 0) Teardown();
    return result;
  }
  void Teardown() override {
    relay().proxies().erase(real_fid());
    EndExchange(this->fid());
  }

  int Bind(api::Object& other, uint64_t flags) override {
    return real_fid()->ops->bind(real_fid(), RealOf(other.fid()), flags);
  }
  // A bind, for all but fabrics and poll sets.
  int CallWithForeign(api::Call /*call*/, std::span<::fid* const> fids,
                      uint64_t flags) override {
    return real_fid()->ops->bind(real_fid(), fids[0], flags);
  }
  int Control(int command, void* argument) override {
    return fi_control(real_fid(), command, argument);
  }
  int OpenOps(const char* name, uint64_t flags, void** ops,
              void* context) override {
    const int result = fi_open_ops(real_fid(), name, flags, ops, context);
    if (result != 0 || *ops == nullptr) return result;
    *ops = WrapExtension(*ops);
    return *ops != nullptr ? 0 : -FI_ENOMEM;
  }
  int SetOps(const char* name, uint64_t flags, void* ops,
             void* context) override {
    return fi_set_ops(real_fid(), name, flags, ops, context);
  }

 protected:
  // Runs a call that may block.
  template <typename Call>
  auto Blocking(Call call) {
    decltype(call()) result{};
    relay().Unlocked([&] { result = call(); });
    return result;
  }
  // Runs a data call. For an opaque object the provider may call the
  // application back, which may then make calls of its own.
  template <typename Call>
  auto CallingBack(Call call) {
    return this->opaque ? Blocking(call) : call();
  }

 private:
  Fid* real_;
};

// Ours for a real object that has just been opened, unless that failed.
template <typename Ours, typename Api, typename Fid, typename... Arguments>
api::Opened<Api> Adopt(int result, Fid* const& real, Arguments&&... arguments) {
  if (result != 0) return result;
  return std::make_unique<Ours>(real, std::forward<Arguments>(arguments)...);
}

// With FI_PEER among `flags`, the object's work goes through the tables that
// its context has brought: fi_peer(3).
template <typename Api>
api::Opened<Api> OpaqueIfPeer(uint64_t flags, api::Opened<Api> opened) {
  if (opened.object != nullptr && (flags & FI_PEER) != 0) {
    opened.object->opaque = true;
  }
  return opened;
}

// Has a field of the application's attributes name the real object, while the
// provider reads them.
template <typename Fid>
class Unwrapped {
 public:
  Unwrapped(Fid*& field, bool applies) : field_(field), given_(field) {
    if (applies && RealOf(given_) != given_) field_ = RealOf(given_);
  }
  Unwrapped(const Unwrapped&) = delete;
  Unwrapped& operator=(const Unwrapped&) = delete;
  ~Unwrapped() {
    if (field_ != given_) field_ = given_;
  }

 private:
  Fid*& field_;
  Fid* const given_;
};

}  // namespace fisim::hook

#endif  // SIM_WATCH_HOOK_PROXY_H_
