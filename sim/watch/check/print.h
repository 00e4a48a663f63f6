// Findings on standard error.
#ifndef SIM_WATCH_CHECK_PRINT_H_
#define SIM_WATCH_CHECK_PRINT_H_

#include <span>
#include <string>

#include "fisim/finding.h"

namespace fisim::check {

// In one write, so that the findings of two processes do not mix.
void Print(const Finding& finding);

// A line for each rule and place, with how often it happened; empty if there
// are no findings. They may come from several processes.
std::string Summary(std::span<const Finding> findings);

}  // namespace fisim::check

#endif  // SIM_WATCH_CHECK_PRINT_H_
