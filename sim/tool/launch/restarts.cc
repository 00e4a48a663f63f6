#include "sim/tool/launch/restarts.h"

#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sim/decide/choice/script.h"

namespace fisim::launch {

void Restarts::TakeFrom(std::string& script) {
  std::string own;
  std::string rest;
  bool restarts = false;
  for (const choice::Statement& statement :
       choice::ParseScript(script).value_or(std::vector<choice::Statement>())) {
    const auto* crash = std::get_if<choice::CrashRule>(&statement.action);
    const bool restart =
        std::holds_alternative<choice::RestartRule>(statement.action);
    restarts |= restart || (crash != nullptr && crash->restart_after);
    // A new process would carry out the crashes before its time once more.
    absl::StrAppend(restart || crash != nullptr ? &own : &rest, statement.text,
                    "\n");
  }
  if (restarts && faults_.Add(own, absl::ZeroDuration()).ok()) script = rest;
}

void Restarts::Count(search::Result& result) const {
  for (const choice::RuleReport& rule : faults_.Report())
    result.faults[rule.text] += rule.fired;
}

}  // namespace fisim::launch
