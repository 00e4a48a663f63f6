#include "sim/watch/hook/relay.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "sim/watch/hook/cq.h"
#include "sim/watch/hook/domain.h"
#include "sim/watch/hook/endpoint.h"

namespace fisim::hook {
namespace {

thread_local std::pair<const Relay*, api::Rank*> this_thread;
thread_local bool in_provider = false;

}  // namespace

Relay::Relay(absl::string_view name, EdgeFaults& faults)
    : Layer(nullptr), faults_(faults), process_(&ranks_[std::string(name)]) {
  process_->name = std::string(name);
  recorder().set_glossary(this);
}

void Relay::NameThisThread(absl::string_view rank) {
  const util::Hold lock(*this);
  this_thread = {};
  if (rank.empty()) return;
  api::Rank& named = ranks_[std::string(rank)];
  named.name = std::string(rank);
  this_thread = {this, &named};
}

bool Relay::InProvider() { return in_provider; }

void Relay::Watch(check::Checker* checker) {
  checker_ = checker;
  set_watcher(checker);
}

fid_fabric* Relay::Wrap(fid_fabric* real) {
  return api::Fabric::Publish(std::make_unique<Fabric>(*this, real),
                              real->fid.context);
}

api::Rank& Relay::CurrentRank() {
  return this_thread.first == this ? *this_thread.second : *process_;
}

int Relay::Intercept(const api::Invocation& invocation) {
  if (faults_.empty()) return 0;
  return EdgeFaults::Result(faults_.OnCall(invocation.object, invocation.call));
}

ssize_t Relay::Perform(const api::Invocation& invocation,
                       absl::FunctionRef<ssize_t()> body) {
  context_ = invocation.context;
  const bool outer = std::exchange(in_provider, true);
  const ssize_t result = Layer::Perform(invocation, body);
  in_provider = outer;
  return result;
}

int Relay::OpenOps(api::Object& /*object*/, const char* /*name*/,
                   void** /*ops*/) {
  return -FI_ENOSYS;
}

api::Snapshot Relay::TakeSnapshot() {
  std::vector<api::Object*> objects;
  for (const auto& object : open_objects()) objects.push_back(object.get());
  std::ranges::sort(objects, {}, &api::Object::id);
  api::Snapshot snapshot;
  for (api::Object* object : objects) {
    if (auto* cq = dynamic_cast<Cq*>(object)) {
      snapshot.cqs.push_back(cq->State());
    }
    auto* endpoint = dynamic_cast<Endpoint*>(object);
    if (endpoint != nullptr && endpoint->role() != api::Role::kAlias &&
        endpoint->role() != api::Role::kPassive) {
      snapshot.endpoints.push_back(endpoint->State());
    }
  }
  for (const choice::RuleReport& rule : faults_.Applied()) {
    if (rule.fired != 0) snapshot.faults.push_back({rule.text, rule.fired});
  }
  return snapshot;
}

}  // namespace fisim::hook
