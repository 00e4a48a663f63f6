// Planted bugs: programs that pass a calm run, and rely on something that
// libfabric does not promise. They measure how well a search finds such things.
#ifndef TESTS_BUGS_BUGS_H_
#define TESTS_BUGS_BUGS_H_

#include <vector>

#include "tests/cases/program.h"

namespace fisim::bugs {

struct Bug {
  const char* name;
  cases::Program program;
};

std::vector<Bug> OrderBugs();
std::vector<Bug> RetryBugs();
std::vector<Bug> ThreadBugs();

inline std::vector<Bug> AllBugs() {
  std::vector<Bug> all;
  for (const auto& bugs : {OrderBugs(), RetryBugs(), ThreadBugs()}) {
    all.insert(all.end(), bugs.begin(), bugs.end());
  }
  return all;
}

}  // namespace fisim::bugs

#endif  // TESTS_BUGS_BUGS_H_
