#include "sim/watch/trace/view/perfetto.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "sim/watch/trace/quote.h"

namespace fisim::trace {
namespace {

// In virtual time many events share an instant. Each gets a slot of its own,
// since a flow is bound to whichever slice is around its time.
constexpr uint64_t kSlotNs = 10;
constexpr absl::string_view kSliceUs = "0.008";  // Most of a slot.

class Exporter {
 public:
  Exporter(const Timeline& timeline, Output out)
      : timeline_(timeline), lines_(timeline.trace.lines), out_(out) {}

  void Write() {
    out_(absl::StrCat(R"({"displayTimeUnit":"ns","otherData":{"title":)",
                      Quote(timeline_.trace.title), R"(},"traceEvents":[)"));
    for (size_t lane = 0; lane < timeline_.lanes.size(); ++lane) {
      Label(static_cast<int>(lane), timeline_.lanes[lane]);
    }
    Label(kNone, "reports");
    slots_.reserve(lines_.size());
    for (int index = 0; index < lines_.size(); ++index) {
      const Line line = lines_[index];
      slots_.push_back(std::max<uint64_t>(
          index == 0 ? 0 : slots_.back() + kSlotNs, line.ns));
      AddSlice(index, line);
      AddFlow(index);
      AddDepths(index, line.entry.object);
    }
    for (int span = 0; span < std::ssize(timeline_.spans); ++span) {
      AddSpan(span);
    }
    out_("\n]}\n");
  }

 private:
  // `more` adds up to further fields, each after a comma.
  void Add(absl::string_view phase, int lane, uint64_t ns,
           absl::string_view name, const auto&... more) {
    const int pid = lane + 2;  // 0 is special there, and 1 is for kNone.
    record_.clear();
    absl::StrAppend(&record_, std::exchange(separator_, ",\n"), R"({"ph":")",
                    phase, R"(","pid":)", pid, R"(,"tid":)", pid, R"(,"ts":)",
                    ns / 1000, ".", absl::Dec(ns % 1000, absl::kZeroPad3),
                    R"(,"name":)", Quote(name), more..., "}");
    out_(record_);
  }

  int LaneOf(int line) const { return timeline_.moments[line].lane; }

  void Label(int lane, absl::string_view name) {
    Add("M", lane, 0, "process_name", R"(,"args":{"name":)", Quote(name), "}");
    Add("M", lane, 0, "thread_name", R"(,"args":{"name":"events"})");
  }

  void AddSlice(int index, const Line& line) {
    const absl::string_view type =
        line.is_report() ? "report" : Name(line.entry.type);
    const std::string text =
        line.is_report() ? line.report : Describe(line.entry);
    const bool is_post =
        !line.is_report() && line.entry.type == api::Event::kPost;
    Add("X", LaneOf(index), slots_[index], is_post ? line.entry.call : type,
        R"(,"cat":")", type, R"(","dur":)", kSliceUs, R"(,"args":{"text":)",
        Quote(text), "}");
    if (line.is_report()) {
      Add("i", LaneOf(index), slots_[index], text.substr(0, text.find('\n')),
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
    Add("s", LaneOf(from), slots_[from] + 1, "message", id);
    Add("f", LaneOf(line), slots_[line] + 1, "message", id, R"(,"bp":"e")");
  }

  void AddDepths(int line, const std::string& endpoint) {
    const auto& depths = timeline_.moments[line].depths;
    if (std::exchange(depths_[endpoint], depths) == depths) return;
    Add("C", LaneOf(line), slots_[line], endpoint, R"(,"args":{")",
        Name(Queue::kTransmit), R"(":)", depths[0], R"(,")",
        Name(Queue::kReceive), R"(":)", depths[1], R"(,")",
        Name(Queue::kUnexpected), R"(":)", depths[2], "}");
  }

  // One that is pending gets no end, and Perfetto says that it did not end.
  void AddSpan(int index) {
    const Span& span = timeline_.spans[index];
    const Entry entry = lines_[span.start].entry;
    const std::string name = absl::StrCat(
        span.queue == Queue::kUnexpected ? "unexpected message" : entry.call,
        span.state == Span::kDone ? "" : absl::StrCat(" ", Name(span.state)));
    const std::string id = absl::StrCat(
        R"(,"cat":"operation","id2":{"local":"0x)", absl::Hex(index), R"("})");
    Add("b", LaneOf(span.first), slots_[span.first], name, id,
        R"(,"args":{"text":)", Quote(Describe(entry)), "}");
    if (span.state != Span::kPending) {
      Add("e", LaneOf(span.first), slots_[span.last], name, id);
    }
  }

  const Timeline& timeline_;
  const Lines& lines_;
  const Output out_;
  absl::string_view separator_ = "\n";
  std::string record_;
  std::vector<uint64_t> slots_;
  absl::flat_hash_map<std::string, std::array<int, kQueueCount>> depths_;
};

}  // namespace

void WritePerfetto(const Timeline& timeline, Output out) {
  Exporter(timeline, out).Write();
}

}  // namespace fisim::trace
