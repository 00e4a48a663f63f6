// A test binary that mpiexec or srun has started several times over, to run its
// ranks on a real provider and on separate hosts.
//
// Every process goes through the whole suite, in step with the others. Only the
// first prints the results and writes the result file.
#ifndef SHIM_CLUSTER_CLUSTER_H_
#define SHIM_CLUSTER_CLUSTER_H_

#include "fisim/fabric.h"
#include "fisim/settings.h"
#include "shim/case.h"
#include "sim/tool/search/trial.h"

namespace fisim::cluster {

// Runs a case once: over the launcher's processes if there is a launcher and a
// real provider, and otherwise in this process.
shim::CaseResult Run(const CaseBody& body, const search::Trial& trial);

// Notes in the current test's result what `fi_sim rerun` needs to run it again.
void RecordForRerun(const Settings& settings);

// "Suite.Name", as a GoogleTest filter has it; "*" outside a test.
std::string CurrentTest();

}  // namespace fisim::cluster

#endif  // SHIM_CLUSTER_CLUSTER_H_
