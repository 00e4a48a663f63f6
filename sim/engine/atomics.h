// The arithmetic of fi_atomic(3).
#ifndef SIM_ENGINE_ATOMICS_H_
#define SIM_ENGINE_ATOMICS_H_

#include <rdma/fi_domain.h>

#include <cstddef>

#include "sim/api/call.h"

namespace fisim::engine {

// Whether calls of this atomic kind offer `op` on `datatype`.
bool IsSupported(api::Kind kind, fi_datatype datatype, fi_op op);

// Applies a supported operation to `count` elements of `target`. No pointer
// needs to be aligned, and those that `op` does not use may be null.
void ApplyAtomic(fi_datatype datatype, fi_op op, std::byte* target,
                 const std::byte* operand, const std::byte* compare,
                 size_t count);

}  // namespace fisim::engine

#endif  // SIM_ENGINE_ATOMICS_H_
