#include "sim/search/recording.h"

#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "sim/choice/script.h"
#include "sim/util/file.h"

namespace fisim::search {
namespace {

constexpr absl::string_view kHeading = "fi_sim recording ";
constexpr int kVersion = 1;
constexpr size_t kMaxBytes = size_t{1} << 30;

// The settings that decide what happens in a run, not how it is watched.
constexpr absl::string_view kRecorded[] = {"seed", "profile", "set", "as",
                                           "faults"};

// The settings that decide what counts as a failure. A replay needs them to end
// as the recorded run did, but may be given others.
constexpr absl::string_view kJudging[] = {"check", "suppress", "enable_rules",
                                          "hang_after"};

bool IsRecorded(absl::string_view name) {
  return std::ranges::count(kRecorded, name) > 0;
}

bool IsJudging(absl::string_view name) {
  return std::ranges::count(kJudging, name) > 0;
}

bool IsDefault(const run::Setting& setting, const Settings& settings) {
  return setting.Format(settings) == setting.Format(Settings());
}

std::string Quote(absl::string_view text) {
  return absl::StrCat("\"", absl::Utf8SafeCEscape(text), "\"");
}

bool Unquote(absl::string_view quoted, std::string& text) {
  return absl::ConsumePrefix(&quoted, "\"") &&
         absl::ConsumeSuffix(&quoted, "\"") && absl::CUnescape(quoted, &text);
}

// Line by line, so that a change of line ends in transit is no damage.
uint64_t Digest(uint64_t so_far, absl::string_view line) {
  return XXH64(line.data(), line.size(), so_far);
}

std::string LastLine(uint64_t digest) {
  return absl::StrCat("end ", absl::Hex(digest, absl::kZeroPad16));
}

std::pair<absl::string_view, absl::string_view> SplitWord(
    absl::string_view line) {
  return absl::StrSplit(line, absl::MaxSplits(' ', 1));
}

// `steps` is those of the last `order` line.
bool ParseLine(absl::string_view line, Recording& recording,
               std::vector<std::string>*& steps) {
  const auto [key, rest] = SplitWord(line);
  if (key == "-" && steps != nullptr && !rest.empty()) {
    steps->emplace_back(rest);
    return true;
  }
  if (key == "choice") {
    const absl::StatusOr<choice::Choices> one = choice::ParsePin(rest);
    if (!one.ok() || one->size() != 1) return false;
    recording.choices.push_back(one->front());
    return true;
  }
  if (std::string name; key == "order" && Unquote(rest, name)) {
    steps = &recording.orders[name];
    return true;
  }
  if (key == "subject") return Unquote(rest, recording.subject);
  if (key == "cause") return Unquote(rest, recording.cause);
  if (key == "timeout") return absl::ParseDuration(rest, &recording.timeout);
  if (key == "operations") return absl::SimpleAtoi(rest, &recording.operations);
  return (IsRecorded(key) || IsJudging(key)) &&
         Unquote(rest, recording.settings[std::string(key)]);
}

absl::Status CheckHeading(absl::string_view line) {
  int version = 0;
  if (!absl::ConsumePrefix(&line, kHeading) ||
      !absl::SimpleAtoi(line, &version) || version < 1) {
    return absl::InvalidArgumentError(absl::StrCat(
        "it is no recording: those start with '", kHeading, kVersion, "'"));
  }
  if (version > kVersion) {
    return absl::InvalidArgumentError(absl::StrCat(
        "it has format version ", version, ", and this release reads up to ",
        kVersion, "; replay it with the release that made it"));
  }
  return absl::OkStatus();
}

}  // namespace

Recording Record(absl::string_view subject, const Settings& settings,
                 const Result& result) {
  Recording recording{.subject = std::string(subject),
                      .cause = result.cause,
                      .operations = result.operations,
                      .choices = result.choices,
                      .orders = result.orders};
  if (result.cause == kTimedOut && settings.timeout) {
    recording.timeout = *settings.timeout;
  }
  for (const run::Setting& setting : run::AllSettings()) {
    std::string text = setting.Format(settings);
    if ((IsRecorded(setting.name) && !text.empty()) ||
        (IsJudging(setting.name) && !IsDefault(setting, settings))) {
      recording.settings[setting.name] = std::move(text);
    }
  }
  if (const auto script = choice::FindScript(settings.faults);
      script.ok() && !script->path.empty()) {
    // The line end keeps it from being taken for a path in its turn.
    recording.settings["faults"] = script->text + "\n";
  }
  return recording;
}

absl::Status ApplyRecording(const Recording& recording, Settings& settings) {
  for (const run::Setting& setting : run::AllSettings()) {
    if (IsRecorded(setting.name)) {
      std::visit([&](auto field) { settings.*field = Settings().*field; },
                 setting.field);
    } else if (!IsDefault(setting, settings)) {
      continue;
    }
    const auto text = recording.settings.find(setting.name);
    if (text == recording.settings.end()) continue;
    if (absl::Status status = setting.Parse(text->second, settings);
        !status.ok()) {
      return status;
    }
  }
  settings.pin = choice::FormatPin(recording.choices);
  return absl::OkStatus();
}

std::string FormatRecording(const Recording& recording) {
  std::string text;
  uint64_t digest = 0;
  const auto add = [&](const auto&... pieces) {
    const std::string line = absl::StrCat(pieces...);
    digest = Digest(digest, line);
    absl::StrAppend(&text, line, "\n");
  };
  add(kHeading, kVersion);
  add("subject ", Quote(recording.subject));
  for (const auto& [name, value] : recording.settings) {
    add(name, " ", Quote(value));
  }
  if (!recording.cause.empty()) add("cause ", Quote(recording.cause));
  if (recording.timeout != absl::InfiniteDuration()) {
    add("timeout ", absl::FormatDuration(recording.timeout));
  }
  add("operations ", recording.operations);
  for (const choice::Choice& choice : recording.choices) {
    add("choice ", choice::FormatPin({&choice, 1}));
  }
  for (const auto& [name, steps] : recording.orders) {
    add("order ", Quote(name));
    for (const std::string& step : steps) add("- ", step);
  }
  absl::StrAppend(&text, LastLine(digest), "\n");
  return text;
}

absl::StatusOr<Recording> ParseRecording(absl::string_view text) {
  text = absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xef\xbb\xbf"));
  Recording recording;
  std::vector<std::string>* steps = nullptr;
  uint64_t digest = 0;
  size_t number = 0;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    line = absl::StripAsciiWhitespace(line);
    if (++number == 1) {
      if (absl::Status status = CheckHeading(line); !status.ok()) return status;
    } else if (line.empty()) {
      continue;
    } else if (line.end() == text.end()) {
      if (line == LastLine(digest)) return recording;
      if (line.size() != LastLine(0).size() || SplitWord(line).first != "end") {
        break;
      }
      return absl::DataLossError(
          "it is damaged: its checksum does not match its contents");
    } else if (!ParseLine(line, recording, steps)) {
      return absl::DataLossError(
          absl::StrCat("it is damaged: line ", number, " reads '",
                       absl::CHexEscape(line.substr(0, 60)), "'"));
    }
    digest = Digest(digest, line);
  }
  return absl::DataLossError(absl::StrCat("it is damaged: it stops at line ",
                                          number, ", without its 'end' line"));
}

absl::StatusOr<Recording> LoadRecording(const std::string& path) {
  const absl::StatusOr<std::string> text = util::ReadTextFile(path, kMaxBytes);
  if (!text.ok()) return text.status();
  absl::StatusOr<Recording> recording = ParseRecording(*text);
  if (recording.ok()) return recording;
  return absl::Status(
      recording.status().code(),
      absl::StrCat("cannot replay ", path, ": ", recording.status().message()));
}

absl::StatusOr<std::string> NewRecordingPath(absl::string_view subject) {
  const char* directory = getenv("TEST_UNDECLARED_OUTPUTS_DIR");
  if (directory == nullptr) directory = getenv("TMPDIR");
  if (directory == nullptr || *directory == '\0') directory = P_tmpdir;
  std::string name(subject.substr(0, 60));
  std::ranges::replace_if(
      name, [](char c) { return !absl::ascii_isalnum(c) && c != '.'; }, '_');
  constexpr absl::string_view kSuffix = ".rec";
  std::string path =
      absl::StrCat(directory, "/fi_sim-", name, "-XXXXXX", kSuffix);
  const int file = mkstemps(path.data(), kSuffix.size());
  if (file < 0) return absl::ErrnoToStatus(errno, "cannot write " + path);
  close(file);
  return path;
}

}  // namespace fisim::search
