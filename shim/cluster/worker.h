// A child process that runs this process's share of one case. A launcher ends
// the whole job when one of its own processes dies, and never hears of this
// one.
#ifndef SHIM_CLUSTER_WORKER_H_
#define SHIM_CLUSTER_WORKER_H_

#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"
#include "fisim/outcome.h"
#include "shim/case.h"
#include "shim/cluster/frame.h"
#include "shim/peers.h"
#include "sim/util/subprocess.h"

namespace fisim::cluster {

using Share = absl::FunctionRef<shim::CaseResult(shim::Peers&)>;

class Worker {
 public:
  // The child hosts each rank whose index, modulo `size`, is `index`.
  Worker(Share share, int index, int size);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  // Never blocks.
  void Tell(const Frame& frame);

  // The whole frames that the child has sent, waiting for some up to
  // `patience`. The last that it ever gives is a kEnd, even if the child has
  // died.
  std::string Listen(absl::Duration patience);

  // Kills the child. Its kEnd is a failure if there is a `complaint`.
  void Stop(absl::string_view complaint = "");

 private:
  void Transfer(absl::Duration patience);
  void EndWith(Verdict verdict, absl::string_view complaint);

  const std::string name_;
  std::unique_ptr<util::Subprocess> child_;  // Null if it could not start.
  std::string unsent_;
  std::string received_;
  std::string frames_;
  bool ended_ = false;
};

}  // namespace fisim::cluster

#endif  // SHIM_CLUSTER_WORKER_H_
