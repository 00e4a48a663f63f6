// What the processes of a case say to each other, as bytes of a stream.
#ifndef SHIM_CLUSTER_FRAME_H_
#define SHIM_CLUSTER_FRAME_H_

#include <optional>
#include <string>
#include <vector>

#include "shim/case.h"

namespace fisim::cluster {

struct Frame {
  enum Kind : char {
    kShare,     // What Peers::Send was given: a key and a value.
    kProperty,  // What RecordProperty was given: the same.
    kFired,     // A fault rule, and how often it fired in one process.
    kEnd,       // The outcome of one process, and its last frame.
  };

  Kind kind;
  std::vector<std::string> fields;
};

std::string Encode(const Frame& frame);

// Takes the first frame off `stream`, if all of it is there.
std::optional<Frame> TakeFrame(std::string& stream);

// Only what a run on a real provider can have is carried over.
Frame EndFrame(const shim::CaseResult& ended);
shim::CaseResult ResultOf(const Frame& end);

}  // namespace fisim::cluster

#endif  // SHIM_CLUSTER_FRAME_H_
