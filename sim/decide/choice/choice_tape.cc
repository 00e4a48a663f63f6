#include "sim/decide/choice/choice_tape.h"

#include <cstring>

namespace fisim::choice {
namespace {

// Its actor's name follows it.
struct [[gnu::packed]] Record {
  uint64_t ordinal;
  uint32_t attempt;
  uint32_t answer;
  uint16_t actor_bytes;
  Site site;
  api::Call call;
};

}  // namespace

void WriteChoice(util::Tape& tape, const Choice& choice) {
  const Record record{
      choice.ordinal, choice.attempt,
      choice.answer,  static_cast<uint16_t>(choice.actor.size()),
      choice.site,    choice.call};
  char* out = tape.Reserve(sizeof(record) + record.actor_bytes);
  if (out == nullptr) return;
  std::memcpy(out, &record, sizeof(record));
  out += sizeof(record);
  tape.Commit(out + choice.actor.copy(out, record.actor_bytes));
}

bool ReadChoices(const std::string& path,
                 absl::FunctionRef<void(Choice)> take) {
  bool garbled = false;  // As a forked child may leave them.
  const bool uncut =
      util::Tape::Read(path, [&](uint32_t, absl::string_view rest) {
        for (Record record; rest.size() >= sizeof(record);) {
          std::memcpy(&record, rest.data(), sizeof(record));
          if (sizeof(record) + record.actor_bytes > rest.size() ||
              static_cast<size_t>(record.site) >= kSiteCount ||
              static_cast<size_t>(record.call) >= api::kCallCount) {
            break;
          }
          take({record.site,
                std::string(rest.substr(sizeof(record), record.actor_bytes)),
                record.call, record.ordinal, record.attempt, record.answer});
          rest.remove_prefix(sizeof(record) + record.actor_bytes);
        }
        garbled |= !rest.empty();
      });
  return uncut && !garbled;
}

}  // namespace fisim::choice
