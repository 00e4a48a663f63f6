// An endpoint's capabilities, modes and sizes, folded once into what a post is
// held to. The engine refuses by them, and the checker explains by them.
#ifndef SIM_API_LIMITS_H_
#define SIM_API_LIMITS_H_

#include <cstddef>
#include <cstdint>

#include "sim/api/call.h"

namespace fisim::api {

struct Limits {
  bool InCaps(Kind kind) const {
    return (kinds_in_caps >> static_cast<int>(kind) & 1) != 0;
  }

  size_t tx_segments = 0;
  size_t rx_segments = 0;
  size_t remote_segments = 0;
  // Of a transfer's data, which does not include a message's prefix.
  size_t max_bytes = 0;
  size_t max_inject_bytes = 0;
  size_t prefix_bytes = 0;
  uint64_t tag_bits = 0;
  uint64_t data_bits = 0;      // Of remote CQ data.
  uint32_t context_bytes = 0;  // Of the fi_context that operations come with.
  // The man pages leave open which direction an atomic needs, so any will do.
  uint16_t kinds_in_caps = 0;
  bool needs_descriptors = false;
};

}  // namespace fisim::api

#endif  // SIM_API_LIMITS_H_
