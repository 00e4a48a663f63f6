#include "sim/trace/view/page.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "sim/trace/quote.h"

namespace fisim::trace {
namespace {

constexpr absl::string_view kMarkup =
#include "sim/trace/view/markup.inc"
    ;
constexpr absl::string_view kStyle =
#include "sim/trace/view/style.inc"
    ;
constexpr absl::string_view kScript =
#include "sim/trace/view/script.inc"
    ;

// Gives each distinct text a number, since most are repeated many times.
class Texts {
 public:
  size_t operator()(absl::string_view text) {
    const auto [known, added] = numbers_.try_emplace(text, quoted_.size());
    // With no '<' in it, nothing in the data can end its element.
    if (added) {
      quoted_.push_back(absl::StrReplaceAll(Quote(text), {{"<", "\\u003c"}}));
    }
    return known->second;
  }

  const std::vector<std::string>& quoted() const { return quoted_; }

 private:
  absl::flat_hash_map<std::string, size_t> numbers_;
  std::vector<std::string> quoted_;
};

// The order of the fields in these rows is that in run.js.

std::string EventRow(const Line& line, const Moment& moment, Texts& text) {
  const Entry& entry = line.entry;
  return absl::StrFormat("[%d,%d,%d,%d,%d,%d,%d,%d,%d,%s]", line.ns,
                         text(line.is_report() ? "report" : Name(entry.type)),
                         text(entry.object), entry.number,
                         text(line.is_report() ? line.report : Details(entry)),
                         IsFailure(entry), moment.lane, moment.span,
                         moment.sender, absl::StrJoin(moment.depths, ","));
}

std::string SpanRow(const Span& span, Texts& text) {
  return absl::StrFormat("[%d,%d,%d,%d,%d,%d,%d]", text(Name(span.queue)),
                         text(Name(span.state)), span.first, span.start,
                         span.last, span.target, span.arrival);
}

void WriteData(const Timeline& timeline, absl::string_view name,
               std::ostream& out) {
  const Trace& trace = timeline.trace;
  Texts text;
  out << absl::StrFormat(
      R"({"name":%d,"title":%d,"cutShort":%d,"virtualTime":%d,)"
      R"("seesArrivals":%d)",
      text(name), text(trace.title), text(trace.cut_short), trace.virtual_time,
      timeline.sees_arrivals);
  const auto list = [&](absl::string_view key, size_t count, auto item) {
    out << ",\n\"" << key << "\":[";
    for (size_t i = 0; i < count; ++i) out << (i == 0 ? "" : ",") << item(i);
    out << "]";
  };
  list("lanes", timeline.lanes.size(),
       [&](size_t i) { return text(timeline.lanes[i]); });
  list("events", trace.lines.size(), [&](size_t i) {
    return EventRow(trace.lines[i], timeline.moments[i], text);
  });
  list("spans", timeline.spans.size(),
       [&](size_t i) { return SpanRow(timeline.spans[i], text); });
  list("texts", text.quoted().size(),
       [&](size_t i) { return text.quoted()[i]; });
  out << "}";
}

}  // namespace

void WritePage(const Timeline& timeline, absl::string_view name,
               std::ostream& out) {
  out << kMarkup << "<style>\n"
      << kStyle << "</style>\n"
      << R"(<script id="data" type="application/json">)";
  WriteData(timeline, name, out);
  out << "</script>\n<script>\n" << kScript << "</script>\n";
}

}  // namespace fisim::trace
