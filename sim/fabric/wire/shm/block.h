// Named memory that lives for as long as some process holds it.
#ifndef SIM_FABRIC_WIRE_SHM_BLOCK_H_
#define SIM_FABRIC_WIRE_SHM_BLOCK_H_

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace fisim::wire {

// As Job::Share. The holders are a Membership of that name under `root`, so the
// block is removed and reclaimed just as a job is.
absl::StatusOr<std::shared_ptr<std::span<std::byte>>> HoldBlock(
    const std::string& root, absl::string_view name, size_t bytes);

}  // namespace fisim::wire

#endif  // SIM_FABRIC_WIRE_SHM_BLOCK_H_
