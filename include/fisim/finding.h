// What the contract checker reports: a breach or a hazard, with the values, the
// place and the way out. docs/rules.md lists the rules.
#ifndef FISIM_FINDING_H_
#define FISIM_FINDING_H_

#include <cstdint>
#include <ostream>
#include <string>
#include <vector>

namespace fisim {

// An error is a definite breach of libfabric's contract. A warning is a hazard:
// it works on some providers, or the man pages leave it open.
enum class Severity : uint8_t { kWarning, kError };

// The code that called libfabric. What is unknown is empty, or 0.
struct CallSite {
  std::string file;
  int line = 0;
  std::string function;
  std::string library;  // The program or shared object, without its directory.
  uint64_t offset = 0;  // In `library`, for addr2line.

  friend bool operator==(const CallSite&, const CallSite&) = default;
};

struct Finding {
  struct Detail {
    std::string label;  // "caps"; empty for a line that continues the last.
    std::string text;
  };

  std::string rule;  // "op-outside-caps", or "hang".
  Severity severity = Severity::kError;
  std::string summary;
  std::string call;  // "fi_writemsg"; empty if it is about no one call.
  CallSite at;
  std::vector<Detail> details;
  std::string fix;
  std::string man_page;  // "fi_getinfo(3), CAPABILITIES".
  std::string replay;    // The settings that repeat the run.
  uint64_t count = 1;    // How often it happened at this place.

  bool error() const { return severity == Severity::kError; }
};

// "ring.cc:88 in Ring::Push".
std::string ToString(const CallSite& site);

// As it is printed, "fi_sim: error[op-outside-caps]: ...", with a last newline.
std::string ToString(const Finding& finding);
std::ostream& operator<<(std::ostream& out, const Finding& finding);

}  // namespace fisim

#endif  // FISIM_FINDING_H_
