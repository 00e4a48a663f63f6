// All that it takes to repeat a run, as a text file. docs/search.md defines the
// format. It holds the choices themselves and not just their seed, so it stays
// good when a later release draws them differently.
#ifndef SIM_SEARCH_RECORDING_H_
#define SIM_SEARCH_RECORDING_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "fisim/settings.h"
#include "sim/choice/choice.h"
#include "sim/run/settings.h"
#include "sim/search/trial.h"

namespace fisim::search {

struct Recording {
  std::string subject;
  run::SettingTexts settings;
  std::string cause;  // Empty if the run did not fail.
  absl::Duration timeout = absl::InfiniteDuration();  // If it was met.
  uint64_t operations = 0;
  choice::Choices choices;
  Orders orders;

  bool operator==(const Recording&) const = default;
};

// A fault script in a file is copied into the recording.
Recording Record(absl::string_view subject, const Settings& settings,
                 const Result& result);

// Changes `settings` into those that repeat the recorded run.
absl::Status ApplyRecording(const Recording& recording, Settings& settings);

std::string FormatRecording(const Recording& recording);
absl::StatusOr<Recording> ParseRecording(absl::string_view text);
absl::StatusOr<Recording> LoadRecording(const std::string& path);

// Makes an empty file among the test's outputs, or else in the temporary
// directory.
absl::StatusOr<std::string> NewRecordingPath(absl::string_view subject);

}  // namespace fisim::search

#endif  // SIM_SEARCH_RECORDING_H_
