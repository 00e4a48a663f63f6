#include "sim/fabric/wire/payload.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstring>

namespace fisim::wire {
namespace {

// Moves `iov` and `offset` on to the segment that holds that byte.
void Seek(const iovec*& iov, size_t& offset) {
  for (; offset >= iov->iov_len; ++iov) offset -= iov->iov_len;
}

}  // namespace

bool CopySegments(const iovec* to, size_t to_offset, Payload from) {
  const iovec* source = from.iov;
  size_t source_offset = from.offset;
  for (size_t left = from.bytes; left != 0;) {
    Seek(to, to_offset);
    Seek(source, source_offset);
    const size_t run = std::min(
        {left, to->iov_len - to_offset, source->iov_len - source_offset});
    if (!api::TryMove(
            static_cast<char*>(to->iov_base) + to_offset,
            static_cast<const char*>(source->iov_base) + source_offset, run)) {
      return false;
    }
    to_offset += run;
    source_offset += run;
    left -= run;
  }
  return true;
}

void ComplainOfLostData() {
  static constinit std::atomic_flag said;
  if (said.test_and_set()) return;
  fputs(
      "fi_sim: error: a transfer lost data, since the program's memory was "
      "unmapped or protected while it was in use\n",
      stderr);
}

void ReplaceLostData(void* to, size_t bytes) {
  std::memset(to, 0, bytes);
  ComplainOfLostData();
}

}  // namespace fisim::wire
