#include "sim/trace/view/perfetto.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "sim/trace/quote.h"

namespace fisim::trace {
namespace {

// In virtual time many events share an instant. Each gets a slot of its own,
// since a flow is bound to whichever slice is around its time.
constexpr uint64_t kSlotNs = 10;

std::string Microseconds(uint64_t ns) {
  return absl::StrFormat("%d.%03d", ns / 1000, ns % 1000);
}

class Exporter {
 public:
  Exporter(const Timeline& timeline, std::ostream& out)
      : timeline_(timeline), lines_(timeline.trace.lines), out_(out) {
    uint64_t free = 0;
    for (const Line& line : lines_) {
      slots_.push_back(std::max(free, static_cast<uint64_t>(line.ns)));
      free = slots_.back() + kSlotNs;
    }
  }

  void Write() {
    out_ << R"({"displayTimeUnit":"ns","otherData":{"title":)"
         << Quote(timeline_.trace.title) << R"(},"traceEvents":[)";
    for (size_t lane = 0; lane < timeline_.lanes.size(); ++lane) {
      Label(static_cast<int>(lane), timeline_.lanes[lane]);
    }
    Label(kNone, "reports");
    for (int line = 0; line < std::ssize(lines_); ++line) {
      AddSlice(line);
      AddFlow(line);
      AddDepths(line);
    }
    for (int span = 0; span < std::ssize(timeline_.spans); ++span) {
      AddSpan(span);
    }
    out_ << "\n]}\n";
  }

 private:
  // `more` is further fields, each after a comma.
  void Add(char phase, int lane, uint64_t ns, absl::string_view name,
           absl::string_view more) {
    const int pid = lane + 2;  // 0 is special there, and 1 is for kNone.
    out_ << absl::StrFormat(
        R"(%s{"ph":"%c","pid":%d,"tid":%d,"ts":%s,"name":%s%s})",
        std::exchange(separator_, ",\n"), phase, pid, pid, Microseconds(ns),
        Quote(name), more);
  }

  int LaneOf(int line) const { return timeline_.moments[line].lane; }

  void Label(int lane, absl::string_view name) {
    Add('M', lane, 0, "process_name",
        absl::StrFormat(R"(,"args":{"name":%s})", Quote(name)));
    Add('M', lane, 0, "thread_name", R"(,"args":{"name":"events"})");
  }

  void AddSlice(int index) {
    const Line& line = lines_[index];
    const absl::string_view type =
        line.is_report() ? "report" : Name(line.entry.type);
    const std::string text =
        line.is_report() ? line.report : Describe(line.entry);
    const bool is_post = !line.is_report() && line.entry.type == Event::kPost;
    Add('X', LaneOf(index), slots_[index], is_post ? line.entry.call : type,
        absl::StrFormat(R"(,"cat":"%s","dur":%s,"args":{"text":%s})", type,
                        Microseconds(kSlotNs - 2), Quote(text)));
    if (line.is_report()) {
      Add('i', LaneOf(index), slots_[index], text.substr(0, text.find('\n')),
          R"(,"cat":"report","s":"g")");
    }
  }

  void AddFlow(int line) {
    const int sender = timeline_.moments[line].sender;
    if (sender == kNone) return;
    const Span& span = timeline_.spans[sender];
    if (span.arrival != line) return;
    const int from = span.start < line ? span.start : span.first;
    const std::string id = absl::StrCat(R"(,"cat":"message","id":)", line);
    Add('s', LaneOf(from), slots_[from] + 1, "message", id);
    Add('f', LaneOf(line), slots_[line] + 1, "message", id + R"(,"bp":"e")");
  }

  void AddDepths(int line) {
    const std::string& endpoint = lines_[line].entry.object;
    const auto& depths = timeline_.moments[line].depths;
    if (std::exchange(depths_[endpoint], depths) == depths) return;
    Add('C', LaneOf(line), slots_[line], endpoint,
        absl::StrFormat(R"(,"args":{"%s":%d,"%s":%d,"%s":%d})",
                        Name(Queue::kTransmit), depths[0],
                        Name(Queue::kReceive), depths[1],
                        Name(Queue::kUnexpected), depths[2]));
  }

  // One that is pending gets no end, and Perfetto says that it did not end.
  void AddSpan(int index) {
    const Span& span = timeline_.spans[index];
    const Entry& entry = lines_[span.start].entry;
    const std::string name = absl::StrCat(
        span.queue == Queue::kUnexpected ? "unexpected message" : entry.call,
        span.state == Span::kDone ? "" : absl::StrCat(" ", Name(span.state)));
    const std::string id =
        absl::StrFormat(R"(,"cat":"operation","id2":{"local":"0x%x"})", index);
    Add('b', LaneOf(span.first), slots_[span.first], name,
        absl::StrFormat(R"(%s,"args":{"text":%s})", id,
                        Quote(Describe(entry))));
    if (span.state != Span::kPending) {
      Add('e', LaneOf(span.first), slots_[span.last], name, id);
    }
  }

  const Timeline& timeline_;
  const std::vector<Line>& lines_;
  std::ostream& out_;
  absl::string_view separator_ = "\n";
  std::vector<uint64_t> slots_;
  absl::flat_hash_map<std::string, std::array<int, kQueueCount>> depths_;
};

}  // namespace

void WritePerfetto(const Timeline& timeline, std::ostream& out) {
  Exporter(timeline, out).Write();
}

}  // namespace fisim::trace
