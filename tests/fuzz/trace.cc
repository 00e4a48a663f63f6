// Traces: any that is read can be drawn, and its pictures hold valid JSON.

#include <nlohmann/json.hpp>
#include <sstream>
#include <string>

#include "sim/watch/trace/view/page.h"
#include "sim/watch/trace/view/perfetto.h"
#include "sim/watch/trace/view/read.h"
#include "tests/fuzz/fuzz.h"

namespace fisim::fuzz {

bool Try(absl::string_view text) {
  std::istringstream in{std::string(text)};
  absl::StatusOr<trace::Trace> read = trace::ReadTrace(in);
  if (!read.ok()) return false;
  const trace::Timeline timeline = trace::MakeTimeline(*std::move(read));

  std::string events;
  trace::WritePerfetto(timeline, [&](absl::string_view piece) {
    events.append(piece.data(), piece.size());
  });
  Require(nlohmann::json::accept(events), "Perfetto gets JSON", events);

  std::string html;
  trace::WritePage(timeline, "input", [&](absl::string_view piece) {
    html.append(piece.data(), piece.size());
  });
  const size_t begin = html.find('{', html.find(R"(<script id="data")"));
  const std::string data = html.substr(begin, html.find('<', begin) - begin);
  Require(nlohmann::json::accept(data), "the page gets JSON", data);
  return true;
}

}  // namespace fisim::fuzz
