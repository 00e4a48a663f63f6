// A line on a terminal that is rewritten as work goes on, and then wiped.
#ifndef SIM_TOOL_SEARCH_PROGRESS_H_
#define SIM_TOOL_SEARCH_PROGRESS_H_

#include <unistd.h>

#include <cstdio>
#include <string>

namespace fisim::search {

class ProgressLine {
 public:
  explicit ProgressLine(bool wanted)
      : shown_(wanted && isatty(STDERR_FILENO) == 1) {}
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { Show(""); }

  void Show(const std::string& text) const {
    if (shown_) fprintf(stderr, "\r%s\033[K", text.c_str());
  }

 private:
  bool shown_;
};

}  // namespace fisim::search

#endif  // SIM_TOOL_SEARCH_PROGRESS_H_
