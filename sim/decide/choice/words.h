// Splits a fault script into statements, and those into words that know where
// they stand.
#ifndef SIM_DECIDE_CHOICE_WORDS_H_
#define SIM_DECIDE_CHOICE_WORDS_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace fisim::choice {

struct Place {
  int line = 1;
  int column = 1;  // In characters.
};

// `value`, or `key=value`.
struct Word {
  std::string key;  // In lower case.
  std::string value;
  Place key_place;
  Place place;  // Of the value.
};

// An InvalidArgument that starts "line 2, column 7: ".
absl::Status Mistake(Place place, absl::string_view message);

// `text` in quotes, shortened and with odd bytes escaped.
std::string Quoted(absl::string_view text);

// `text` as a script spells it in one word: in quotes, if it needs them.
std::string AsWord(absl::string_view text);

class WordReader {
 public:
  // `script` must outlive the reader.
  explicit WordReader(absl::string_view script);

  // The words of the next statement; none at the end of the script.
  absl::StatusOr<std::vector<Word>> Next();

 private:
  void Skip(size_t bytes);
  void SkipBlanks();
  bool AtEndOfStatement() const;
  absl::StatusOr<std::string> ReadText();
  absl::StatusOr<Word> ReadWord();

  absl::string_view rest_;
  Place place_;
};

}  // namespace fisim::choice

#endif  // SIM_DECIDE_CHOICE_WORDS_H_
