// For tests: a layer whose events are recorded by hand.
#ifndef SIM_WATCH_TRACE_FAKE_LAYER_H_
#define SIM_WATCH_TRACE_FAKE_LAYER_H_

#include <memory>
#include <string>

#include "sim/api/layer.h"

namespace fisim::trace {

// It has the endpoints client/ep0 and server/ep0, whose fi_addr_t and location
// are their ids.
class FakeLayer : public api::Layer, public api::Glossary {
 public:
  static constexpr api::ObjectId kClient{1};
  static constexpr api::ObjectId kServer{2};

  FakeLayer() : Layer(nullptr) {
    recorder().set_glossary(this);
    for (api::Rank& rank : ranks_) {
      current_ = &rank;
      Adopt(std::make_unique<Endpoint>(*this), nullptr);
    }
  }

  void Post(api::OperationId id, api::Call call, uint64_t tag) {
    const bool receives = api::IsReceive(api::KindOf(call));
    recorder().Record({.type = api::Event::kPost,
                       .call = call,
                       .object = id.endpoint,
                       .number = id.number,
                       .peer = receives ? FI_ADDR_UNSPEC : 2,
                       .tag = tag,
                       .bytes = 64});
  }
  void Add(api::Event::Type type, api::OperationId id, int16_t error = 0) {
    recorder().Record({.type = type,
                       .error = error,
                       .object = id.endpoint,
                       .number = id.number});
  }
  // The server's receive meets the client's send.
  void Match(uint32_t receive, uint32_t send, uint64_t tag) {
    recorder().Record({.type = api::Event::kMatch,
                       .call = api::Call::kTrecv,
                       .object = kServer,
                       .number = receive,
                       .peer_number = send,
                       .peer = 1,
                       .tag = tag,
                       .bytes = 64});
  }
  void PostInVain(api::OperationId id, bool by_fault = false) {
    Post(id, api::Call::kTsend, 7);
    if (by_fault) Add(api::Event::kFault, id);
    recorder().Refuse(id, api::Call::kTsend, FI_EAGAIN);
  }

  api::Rank& CurrentRank() override { return *current_; }
  int Intercept(const api::Invocation& /*invocation*/) override { return 0; }
  int OpenOps(api::Object& /*object*/, const char* /*name*/,
              void** /*ops*/) override {
    return -FI_ENOSYS;
  }
  api::Snapshot TakeSnapshot() override { return {}; }

  std::string NameOfLocation(uint64_t location) override {
    return FindObject(static_cast<api::ObjectId>(location))->name();
  }
  std::string NameOfAddressee(api::ObjectId /*endpoint*/,
                              fi_addr_t address) override {
    return NameOfLocation(address);
  }
  std::string NameOfFault(uint64_t /*rule*/) override { return "refuse tsend"; }
  std::string NameOfRank(uint64_t rank) override { return ranks_[rank].name; }

 private:
  struct Endpoint : api::Object {
    explicit Endpoint(Layer& layer)
        : Object(layer, 0, api::Class::kEndpoint, FI_CLASS_EP) {}
  };

  api::Rank ranks_[2] = {{.name = "client"}, {.name = "server"}};
  api::Rank* current_ = nullptr;
};

}  // namespace fisim::trace

#endif  // SIM_WATCH_TRACE_FAKE_LAYER_H_
