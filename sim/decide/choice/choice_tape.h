// Choices on a tape, where they outlive a process that is killed.
#ifndef SIM_DECIDE_CHOICE_CHOICE_TAPE_H_
#define SIM_DECIDE_CHOICE_CHOICE_TAPE_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "sim/decide/choice/choice.h"
#include "sim/util/tape.h"

namespace fisim::choice {

void WriteChoice(util::Tape& tape, const Choice& choice);

// Returns whether the tape at `path` had every choice that was made.
bool ReadChoices(const std::string& path, absl::FunctionRef<void(Choice)> take);

}  // namespace fisim::choice

#endif  // SIM_DECIDE_CHOICE_CHOICE_TAPE_H_
