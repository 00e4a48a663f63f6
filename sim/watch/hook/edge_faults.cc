#include "sim/watch/hook/edge_faults.h"

#include <chrono>
#include <csignal>
#include <variant>

#include "sim/decide/choice/script.h"

namespace fisim::hook {
namespace {

using choice::Effect;

int64_t SteadyNanoseconds() {
  return std::chrono::nanoseconds(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

bool CanApply(const choice::Statement& statement,
              const EdgeFaults::Options& options) {
  const auto* rule = std::get_if<choice::CallRule>(&statement.action);
  if (rule == nullptr) {
    return std::holds_alternative<choice::Release>(statement.action);
  }
  if (!options.names_peers && !rule->selector.to.empty()) return false;
  switch (rule->effect) {
    // Only a simulated job's processes are there to be killed.
    case Effect::kCrash:
      return options.only_call_rules;
    case Effect::kRefuse:
    case Effect::kFailCall:
    case Effect::kFail:
    case Effect::kDropCompletion:
    case Effect::kDelay:
    case Effect::kHold:
      return true;
    default:
      return false;
  }
}

}  // namespace

EdgeFaults::EdgeFaults(std::optional<uint64_t> seed, Options options)
    : options_(options),
      start_ns_(SteadyNanoseconds()),
      chooser_(seed),
      faults_(chooser_) {}

absl::Status EdgeFaults::Add(absl::string_view script_or_path) {
  if (script_or_path.empty()) return absl::OkStatus();
  const auto source = choice::FindScript(script_or_path);
  if (!source.ok()) return source.status();
  const auto statements = choice::ParseScript(source->text);
  if (!statements.ok()) return statements.status();
  const absl::Duration now = Now();
  for (const choice::Statement& statement : *statements) {
    const bool on_calls =
        std::holds_alternative<choice::CallRule>(statement.action);
    const bool carried_out =
        CanApply(statement, options_) && faults_.Add(statement.text, now).ok();
    if (!carried_out && (on_calls || !options_.only_call_rules)) {
      not_applied_.push_back(statement.text);
    }
  }
  return absl::OkStatus();
}

std::optional<choice::Fault> EdgeFaults::OnCall(api::Object& object,
                                                api::Call call,
                                                const api::Operation* operation,
                                                absl::string_view peer) {
  Count& count = counts_[{object.id(), call}];
  choice::Attempt attempt{.call = call,
                          .rank = object.rank().name,
                          .object = object.name(),
                          .peer = peer,
                          .actor = chooser_.Actor(object.name()),
                          .ordinal = count.accepted + 1,
                          .attempt = count.refused,
                          .now = Now()};
  if (operation != nullptr) {
    if (api::IsTagged(operation->kind)) attempt.tag = operation->tag;
    attempt.bytes = operation->local.bytes;
  }
  const std::optional<choice::Fault> fault = faults_.OnAttempt(attempt);
  if (fault && fault->effect == Effect::kCrash) std::raise(SIGKILL);
  if (fault && fault->effect == Effect::kRefuse) {
    ++count.refused;
  } else {
    count = {.accepted = count.accepted + 1};
  }
  return fault;
}

int EdgeFaults::Result(const std::optional<choice::Fault>& fault) {
  if (!fault) return 0;
  if (fault->effect == Effect::kRefuse) return -FI_EAGAIN;
  return fault->effect == Effect::kFailCall ? -fault->error : 0;
}

absl::Duration EdgeFaults::Now() const {
  return absl::Nanoseconds(SteadyNanoseconds() - start_ns_);
}

bool EdgeFaults::Holds(const choice::Fault& fault, absl::Duration since) const {
  switch (fault.effect) {
    case Effect::kDelay:
      return Now() < since + fault.delay;
    case Effect::kHold:
      return faults_.Holding(fault.rule, Now());
    default:
      return fault.effect == Effect::kDropCompletion;
  }
}

}  // namespace fisim::hook
