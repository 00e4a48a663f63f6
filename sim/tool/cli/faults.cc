// fi_sim faults: checks a fault script without running anything.

#include "sim/decide/choice/faults.h"

#include <iostream>

#include "sim/decide/choice/chooser.h"
#include "sim/tool/cli/subcommands.h"

namespace fisim::cli {

void AddFaults(Command& parent) {
  Command& command =
      parent.Subcommand("faults", "Check a fault script, and list its rules");
  const std::string& script =
      command.Required("SCRIPT", "A fault script, or the path of one");
  command.OnRun([&] {
    choice::Chooser chooser(std::nullopt);
    choice::Faults faults(chooser);
    const absl::Status status = faults.Load(script, absl::ZeroDuration());
    if (!status.ok()) return Usage(status.message());
    int number = 0;
    for (const choice::RuleReport& rule : faults.Report()) {
      std::cout << "rule " << ++number << ": " << rule.text << "\n";
    }
    return kSuccess;
  });
}

}  // namespace fisim::cli
