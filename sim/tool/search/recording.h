// All that it takes to repeat a run, as a text file. docs/search.md defines the
// format. It holds the choices themselves and not just their seed, so it stays
// good when a later release draws them differently.
#ifndef SIM_TOOL_SEARCH_RECORDING_H_
#define SIM_TOOL_SEARCH_RECORDING_H_

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "fisim/settings.h"
#include "sim/decide/choice/choice.h"
#include "sim/run/settings.h"
#include "sim/tool/search/trial.h"
#include "sim/util/output.h"

namespace fisim::search {

struct Recording {
  static constexpr util::FileKind kKind = {"a recording", "fi_sim recording "};

  std::string subject;
  run::SettingTexts settings;
  std::string cause;  // Empty if the run did not fail.
  absl::Duration timeout = absl::InfiniteDuration();  // If it was met.
  uint64_t operations = 0;
  choice::Choices choices;
  bool steps_cut = false;
  bool choices_cut = false;

  bool operator==(const Recording&) const = default;
};

// What tells one file from another.
struct Identity {
  int version = 0;
  std::string checksum;
};

// The files that the settings name are copied into the recording.
Recording Record(absl::string_view subject, const Settings& settings,
                 const Result& result);

// Whether a recording has the last word on the setting of that name.
bool IsRecorded(absl::string_view setting);

// Changes `settings` into those that repeat the recorded run.
absl::Status ApplyRecording(const Recording& recording, Settings& settings);

// The steps may be too many for memory, so they go from file to file. The
// pointers may be null.
absl::StatusOr<Identity> WriteRecording(const Recording& recording,
                                        const ScratchFile* steps,
                                        const std::string& path);
absl::StatusOr<Recording> LoadRecording(const std::string& path,
                                        const ScratchFile* steps = nullptr,
                                        Identity* identity = nullptr);

}  // namespace fisim::search

#endif  // SIM_TOOL_SEARCH_RECORDING_H_
