// fi_sim view: turns a trace into a page, or into a file for Perfetto.

#include <filesystem>
#include <iostream>
#include <sstream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sim/cli/subcommands.h"
#include "sim/trace/view/page.h"
#include "sim/trace/view/perfetto.h"
#include "sim/trace/view/read.h"
#include "sim/trace/view/timeline.h"
#include "sim/util/file.h"

namespace fisim::cli {
namespace {

namespace fs = std::filesystem;

// A failure's recording holds only choices. Its trace is saved beside it.
absl::StatusOr<trace::Trace> ReadTraceOrRecording(const fs::path& path) {
  absl::StatusOr<trace::Trace> read = trace::ReadTrace(path);
  if (!absl::IsFailedPrecondition(read.status())) return read;
  auto beside = trace::ReadTrace(fs::path(path).replace_extension(".trace"));
  return beside.ok() ? std::move(beside) : std::move(read);
}

int View(const fs::path& input, const std::optional<std::string>& output,
         bool perfetto) {
  absl::StatusOr<trace::Trace> read = ReadTraceOrRecording(input);
  if (!read.ok()) {
    return Usage(absl::StrCat(input.string(), ": ", read.status().message()));
  }
  // A directory of Bazel's test outputs is read-only, and the user's is not.
  const std::string path = output.value_or(
      input.stem().string() + (perfetto ? ".perfetto.json" : ".html"));
  if (std::error_code unused; fs::equivalent(input, path, unused)) {
    return Usage(absl::StrCat(path, " is the trace; name another with -o"));
  }
  if (!read->cut_short.empty()) {
    std::cerr << "fi_sim: " << read->cut_short << "\n";
  }

  const trace::Timeline timeline = trace::MakeTimeline(*std::move(read));
  std::ostringstream text;
  std::ostream& out = path == "-" ? std::cout : text;
  if (perfetto) {
    trace::WritePerfetto(timeline, out);
  } else {
    trace::WritePage(timeline, input.stem().string(), out);
  }
  if (path == "-") return std::cout.flush() ? kSuccess : kFailure;
  const absl::Status written = util::WriteFile(path, std::move(text).str());
  if (!written.ok()) return Usage(written.message());
  std::cout << path << "\n";
  return kSuccess;
}

}  // namespace

void AddView(Command& parent) {
  Command& command =
      parent.Subcommand("view", "Draw a run as one self-contained HTML page");
  const std::string& input = command.Required(
      "TRACE", "What --trace wrote, or the saved recording of a failure");
  const auto& output = command.Optional(
      "-o,--output",
      "The file to write, or - for standard output; by default it is named "
      "after the trace, in the current directory");
  const bool& perfetto = command.Flag(
      "--perfetto", "Write JSON trace events for ui.perfetto.dev instead");
  command.OnRun([&] { return View(input, output, perfetto); });
}

}  // namespace fisim::cli
