// Fault scripts: each statement's own text means the same statement, which the
// hook relies on, and the rules can be asked about calls at any time.

#include "sim/decide/choice/script.h"

#include "sim/decide/choice/faults.h"
#include "tests/fuzz/fuzz.h"

namespace fisim::fuzz {
namespace {

void CheckSpelling(const choice::Statement& statement) {
  const auto again = choice::ParseScript(statement.text);
  Require(again.status(), "a statement's text is a script");
  Require(again->size() == 1 && again->front().text == statement.text &&
              again->front().name == statement.name,
          "a statement's text means that statement", statement.text);
}

void Exercise(choice::Faults& faults, choice::ActorId actor) {
  absl::Duration now;
  for (uint64_t n = 1; n <= 16 && now != absl::InfiniteDuration(); ++n) {
    for (const api::Call call : {api::Call::kTsend, api::Call::kMrReg}) {
      faults.OnAttempt({.call = call,
                        .rank = "client",
                        .object = "client/ep0",
                        .peer = "server/ep0",
                        .actor = actor,
                        .ordinal = n,
                        .tag = n,
                        .bytes = n,
                        .now = now});
    }
    faults.Link("client", "server", now);
    faults.TakeRankEvents(now);
    const absl::Duration next = faults.NextChange(now);
    Require(next > now, "the next change is later", absl::FormatDuration(now));
    if (n % 4 == 0) now = next;
  }
}

}  // namespace

bool Try(absl::string_view text) {
  choice::Chooser chooser(std::nullopt);
  choice::Faults faults(chooser);
  if (!faults.Add(text, absl::ZeroDuration()).ok()) {
    Require(faults.empty(), "a mistake adds nothing", text);
    return false;
  }
  const auto statements = choice::ParseScript(text);
  for (const choice::Statement& each : *statements) CheckSpelling(each);
  Exercise(faults, chooser.Actor("client/ep0"));
  return true;
}

}  // namespace fisim::fuzz
