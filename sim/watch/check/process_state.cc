#include "sim/watch/check/process_state.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace fisim::check {

std::vector<api::OperationId> OperationsOf(const api::Snapshot& snapshot) {
  std::vector<api::OperationId> ids;
  for (const api::EndpointState& endpoint : snapshot.endpoints) {
    for (const auto& pending : endpoint.pending) ids.push_back(pending.id);
  }
  for (const api::CqState& cq : snapshot.cqs) {
    for (const api::UnreadError& error : cq.errors) {
      if (error.id.number != 0) ids.push_back(error.id);
    }
  }
  return ids;
}

size_t WorkAwaitingProgress(const api::EndpointState& endpoint) {
  if (endpoint.automatic_progress) return 0;
  return endpoint.unprocessed +
         std::ranges::count(endpoint.pending, api::Stage::kAwaitingProgress,
                            &api::PendingOperation::stage);
}

std::string HowToProgress(const api::EndpointState& endpoint) {
  return absl::StrCat(
      endpoint.progressed_by.empty()
          ? "bind a CQ to it and keep reading that"
          : "keep reading " + absl::StrJoin(endpoint.progressed_by, " or "),
      ", also after an inject and as the mere target of RMA, or ask for "
      "FI_PROGRESS_AUTO");
}

}  // namespace fisim::check
