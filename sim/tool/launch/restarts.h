// The crashes and restarts of a fault script that has restarts. A process
// cannot start itself again, so `fi_sim run -n` carries those out, and the
// ranks get the rest of the script.
#ifndef SIM_TOOL_LAUNCH_RESTARTS_H_
#define SIM_TOOL_LAUNCH_RESTARTS_H_

#include <string>

#include "sim/decide/choice/chooser.h"
#include "sim/decide/choice/faults.h"
#include "sim/tool/search/trial.h"

namespace fisim::launch {

class Restarts {
 public:
  // Takes its statements out of the script, which must have no mistake.
  void TakeFrom(std::string& script);

  choice::Faults& faults() { return faults_; }
  // Adds how often each has fired.
  void Count(search::Result& result) const;

 private:
  choice::Chooser chooser_{std::nullopt};
  choice::Faults faults_{chooser_};
};

}  // namespace fisim::launch

#endif  // SIM_TOOL_LAUNCH_RESTARTS_H_
