#include "sim/watch/trace/log.h"

#include <rdma/providers/fi_log.h>

#include <cstdlib>

namespace fisim::trace {
namespace {

bool IsControl(const Entry& entry) {
  return entry.type == api::Event::kOpen || entry.type == api::Event::kClose ||
         entry.type == api::Event::kListen || entry.type == api::Event::kCrash;
}

fi_log_subsys SubsystemOf(const Entry& entry) {
  if (entry.type == api::Event::kRead) return FI_LOG_CQ;
  return IsControl(entry) ? FI_LOG_EP_CTRL : FI_LOG_EP_DATA;
}

fi_log_level LevelOf(const Entry& entry) {
  if (entry.type == api::Event::kFault || entry.type == api::Event::kCrash ||
      IsFailure(entry)) {
    return FI_LOG_WARN;
  }
  return IsControl(entry) ? FI_LOG_INFO : FI_LOG_DEBUG;
}

}  // namespace

absl::StatusOr<std::optional<Log>> Log::Open(const fi_provider* provider,
                                             absl::string_view filter) {
  // libfabric itself cannot be asked yet, if no call has started it.
  const bool has_level = std::getenv("FI_LOG_LEVEL") != nullptr;
  if (filter.empty() && !has_level) return std::nullopt;
  absl::StatusOr<Filter> parsed = Filter::Parse(filter);
  if (!parsed.ok()) return parsed.status();
  if (provider == nullptr) return std::nullopt;
  return Log(provider, *std::move(parsed), /*every_level=*/!has_level);
}

void Log::Add(const Entry& entry) {
  if (!filter_.Passes(entry)) return;
  const fi_log_level level = LevelOf(entry);
  const fi_log_subsys subsystem = SubsystemOf(entry);
  if (every_level_ || fi_log_enabled(provider_, level, subsystem) != 0) {
    fi_log(provider_, level, subsystem, "event", 0, "%s\n",
           Describe(entry).c_str());
  }
}

}  // namespace fisim::trace
