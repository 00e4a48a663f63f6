// The arithmetic of fi_atomic(3).
#ifndef SIM_FABRIC_ENGINE_ATOMICS_H_
#define SIM_FABRIC_ENGINE_ATOMICS_H_

#include <rdma/fi_domain.h>

#include <cstddef>

namespace fisim::engine {

// Replaces `bytes` of operands with what a supported operation, other than
// FI_ATOMIC_READ, makes of the `old` values. No pointer needs to be aligned,
// and `compare` may be null if `op` does not use it.
void ApplyAtomic(fi_datatype datatype, fi_op op, const std::byte* old,
                 std::byte* operand, const std::byte* compare, size_t bytes);

}  // namespace fisim::engine

#endif  // SIM_FABRIC_ENGINE_ATOMICS_H_
