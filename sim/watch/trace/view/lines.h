// The events and reports of a trace, in memory. There may be millions, so each
// is packed into about 20 bytes, and unpacked when it is asked for.
#ifndef SIM_WATCH_TRACE_VIEW_LINES_H_
#define SIM_WATCH_TRACE_VIEW_LINES_H_

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sim/watch/trace/entry.h"

namespace fisim::trace {

struct Line {
  Entry entry;         // Of a report, only the object and the number are set.
  int64_t ns = 0;      // Since the first event, and never less than before.
  std::string report;  // The text of a finding or a hang report.

  bool is_report() const { return !report.empty(); }
  bool operator==(const Line&) const = default;
};

class Lines {
 public:
  void Add(const Line& line);

  int size() const { return static_cast<int>(starts_.size()); }
  Line operator[](int index) const;

 private:
  // Each line is a mask of the fields that it has, and then those fields. All
  // are varints; a text is its index in `texts_`. Unlike a vector, a deque
  // never needs room for two copies.
  std::deque<uint8_t> bytes_;
  std::deque<uint32_t> starts_;
  std::vector<std::string> texts_;
  absl::flat_hash_map<std::string, uint32_t> indices_;
};

}  // namespace fisim::trace

#endif  // SIM_WATCH_TRACE_VIEW_LINES_H_
