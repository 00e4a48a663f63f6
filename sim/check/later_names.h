// Flags and capabilities that came after libfabric 1.17, whose headers this may
// be built with. Some reuse older bits, so the API version decides.
#ifndef SIM_CHECK_LATER_NAMES_H_
#define SIM_CHECK_LATER_NAMES_H_

#include <cstdint>

namespace fisim::check {

inline constexpr uint64_t kTaggedDirectedRecv = uint64_t{1} << 45;
inline constexpr uint64_t kTaggedMultiRecv = uint64_t{1} << 46;
inline constexpr uint64_t kExactDirectedRecv = uint64_t{1} << 48;
inline constexpr uint64_t kAuthKey = uint64_t{1} << 57;

}  // namespace fisim::check

#endif  // SIM_CHECK_LATER_NAMES_H_
