// fi_trigger(3)'s deferred work over a real provider. A request names our
// objects, and a provider may read it until the work is done. So the provider
// gets a copy that names its own.
#ifndef SIM_WATCH_HOOK_DEFERRED_WORK_H_
#define SIM_WATCH_HOOK_DEFERRED_WORK_H_

#include <rdma/fi_domain.h>
#include <rdma/fi_trigger.h>

#include <variant>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"

namespace fisim::hook {

class DeferredWork {
 public:
  // `command` is FI_QUEUE_WORK, FI_CANCEL_WORK or FI_FLUSH_WORK.
  int Control(fid* real_domain, int command, fi_deferred_work* request);

  // What the application knows an entry's context as.
  void* ContextFor(void* reported) const {
    const auto found = contexts_.find(reported);
    return found != contexts_.end() ? found->second : reported;
  }

 private:
  struct Copy {
    void Fill(const fi_deferred_work& request);
    template <typename Op>
    Op* CopyOf(const fi_deferred_work& request, const Op* given);

    fi_deferred_work work;
    std::variant<fi_op_msg, fi_op_tagged, fi_op_rma, fi_op_atomic,
                 fi_op_fetch_atomic, fi_op_compare_atomic, fi_op_cntr>
        op;
  };

  // Nothing says when work is done, so a copy stays until its request's memory
  // is queued again.
  absl::node_hash_map<const fi_deferred_work*, Copy> copies_;
  absl::flat_hash_map<void*, void*> contexts_;
};

}  // namespace fisim::hook

#endif  // SIM_WATCH_HOOK_DEFERRED_WORK_H_
