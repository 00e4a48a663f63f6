// Makes the Field of each kind of member of a Profile.
#ifndef SIM_FABRIC_PROFILE_FIELD_KINDS_H_
#define SIM_FABRIC_PROFILE_FIELD_KINDS_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sim/fabric/profile/field.h"

namespace fisim::profile {

template <typename T>
struct Member {
  absl::string_view name;
  T& (*at)(Profile&);
};

// `write` turns a T into a Value; `read` turns a Value and the current T into
// a StatusOr of something that converts to T.
template <typename T, typename Write, typename Read>
Field MakeField(Member<T> member, absl::string_view help, Write write,
                Read read) {
  return {member.name, help,
          [=](const Profile& profile) -> Value {
            return write(member.at(const_cast<Profile&>(profile)));
          },
          [=](const Value& value, Profile& profile) -> absl::Status {
            auto result = read(value, member.at(profile));
            if (result.ok()) member.at(profile) = static_cast<T>(*result);
            return result.status();
          }};
}

inline Field Flag(Member<bool> member, absl::string_view help) {
  return MakeField(
      member, help, [](bool flag) { return flag; },
      [](const Value& value, bool) { return ReadBool(value); });
}

inline Field Text(Member<std::string> member, absl::string_view help) {
  return MakeField(
      member, help, [](const std::string& text) { return text; },
      [](const Value& value, const std::string&) { return ReadText(value); });
}

template <typename T>
Field Number(Member<T> member, uint64_t least, uint64_t most,
             absl::string_view help) {
  return MakeField(member, help, WriteNumber, [=](const Value& value, T) {
    return ReadNumber(value, least, most);
  });
}

template <typename T>
Field OneOf(Member<T> member, Names names, absl::string_view help,
            bool numbers = false) {
  return MakeField(
      member, help,
      [=](T value) { return NameOf(names, static_cast<uint64_t>(value)); },
      [=](const Value& value, T) { return ReadName(value, names, numbers); });
}

template <typename T>
Field Bits(Member<T> member, Names names, uint64_t allowed,
           absl::string_view help) {
  return MakeField(
      member, help, [=](T bits) { return NamesOfBits(names, bits); },
      [=](const Value& value, T current) {
        return ReadBits(value, names, allowed, current);
      });
}

// From `least` to `most` different items. `write` and `read` are for one item.
template <typename T, typename Write, typename Read>
Field List(Member<std::vector<T>> member, size_t least, size_t most,
           absl::string_view help, Write write, Read read) {
  return MakeField(
      member, help,
      [=](const std::vector<T>& items) {
        Words words;
        for (const T& item : items) words.push_back(write(item));
        return words;
      },
      [=](const Value& value,
          const std::vector<T>&) -> absl::StatusOr<std::vector<T>> {
        const absl::StatusOr<Words> words = ReadWords(value);
        if (!words.ok()) return words.status();
        if (words->size() < least || words->size() > most) {
          return absl::InvalidArgumentError(
              absl::StrCat("needs from ", least, " to ", most, " names, not ",
                           words->size()));
        }
        std::vector<T> items;
        for (const std::string& word : *words) {
          const auto item = read(word);
          if (!item.ok()) return item.status();
          if (std::count(words->begin(), words->end(), word) > 1) {
            return absl::InvalidArgumentError(
                absl::StrCat("names ", word, " twice"));
          }
          items.push_back(static_cast<T>(*item));
        }
        return items;
      });
}

template <typename T>
Field ListOf(Member<std::vector<T>> member, size_t least, Names names,
             absl::string_view help) {
  return List(
      member, least, names.size(), help,
      [=](T item) { return NameOf(names, item); },
      [=](const std::string& word) { return ReadName(word, names); });
}

}  // namespace fisim::profile

#endif  // SIM_FABRIC_PROFILE_FIELD_KINDS_H_
