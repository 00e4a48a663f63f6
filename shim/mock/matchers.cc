#include "fisim/matchers.h"

#include <cstdlib>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sim/fabric/profile/names.h"

namespace fisim {
namespace {

using ::testing::Matcher;
using ::testing::MatchResultListener;

std::string FlagName(uint64_t flag) {
  char name[64];
  for (const fi_type type : {FI_TYPE_CQ_EVENT_FLAGS, FI_TYPE_OP_FLAGS}) {
    fi_tostr_r(name, sizeof name, &flag, type);
    if (name[0] != '\0') return name;
  }
  return absl::StrCat("0x", absl::Hex(flag));
}

std::string FlagNames(uint64_t flags) {
  std::vector<std::string> names;
  for (; flags != 0; flags &= flags - 1) {
    names.push_back(FlagName(flags & -flags));
  }
  return names.empty() ? "0" : absl::StrJoin(names, " | ");
}

std::string ErrorName(uint64_t error) {
  return profile::NameOf(profile::kErrnoNames, error);
}

// A matcher made of its description, and of what it holds against a value:
// nothing if that matches.
template <typename T, typename Objection>
class Described {
 public:
  using is_gtest_matcher = void;

  Described(std::string description, Objection objection)
      : description_(std::move(description)), objection_(objection) {}

  bool MatchAndExplain(T value, MatchResultListener* listener) const {
    const std::optional<std::string> objection = objection_(value);
    if (objection) *listener << *objection;
    return !objection;
  }
  void DescribeTo(std::ostream* out) const { *out << description_; }
  void DescribeNegationTo(std::ostream* out) const {
    *out << "not (" << description_ << ")";
  }

 private:
  std::string description_;
  Objection objection_;
};

template <typename T, typename Objection>
Matcher<T> Describe(std::string description, Objection objection) {
  return Described<T, Objection>(std::move(description), objection);
}

std::optional<std::string> Unless(bool matches, std::string objection) {
  return matches ? std::nullopt : std::optional(std::move(objection));
}

Matcher<const Finding&> OfRule(std::optional<Severity> severity,
                               const std::string& rule,
                               const Matcher<const std::string&>& text) {
  const char* kind = !severity                      ? "a finding"
                     : severity == Severity::kError ? "an error"
                                                    : "a warning";
  return Describe<const Finding&>(
      absl::StrCat("is ", kind, " of rule ", rule, ", whose text ",
                   testing::DescribeMatcher<const std::string&>(text)),
      [=](const Finding& finding) {
        return Unless(finding.rule == rule &&
                          (!severity || finding.severity == severity) &&
                          text.Matches(ToString(finding)),
                      "");
      });
}

template <typename Entry>
void PrintEntry(const Entry& entry, std::ostream& out) {
  out << "{context: " << internal::kContextOf(entry);
  if constexpr (requires { entry.flags; }) {
    out << "; flags: " << FlagNames(entry.flags) << "; len: " << entry.len;
  }
  if constexpr (requires { entry.tag; }) {
    out << absl::StrCat("; tag: 0x", absl::Hex(entry.tag));
  }
  if constexpr (requires { entry.data; }) {
    out << absl::StrCat("; data: 0x", absl::Hex(entry.data));
  }
  if constexpr (requires { entry.err; }) {
    out << "; err: " << ErrorName(entry.err)
        << "; prov_errno: " << entry.prov_errno;
  }
  if constexpr (requires { entry.olen; }) out << "; olen: " << entry.olen;
  out << "}";
}

}  // namespace

Matcher<uint64_t> internal::Flags(uint64_t flags, uint64_t mask) {
  const std::string description =
      mask == ~uint64_t{0} ? "has just the flags " + FlagNames(flags)
      : flags == 0         ? "has none of the flags " + FlagNames(mask)
                           : "has the flags " + FlagNames(flags);
  return Describe<uint64_t>(description, [=](uint64_t actual) {
    std::vector<std::string> faults;
    if (const uint64_t missing = flags & ~actual) {
      faults.push_back("lacks " + FlagNames(missing));
    }
    if (const uint64_t extra = actual & mask & ~flags) {
      faults.push_back("has " + FlagNames(extra));
    }
    return Unless(faults.empty(), "which " + absl::StrJoin(faults, " and "));
  });
}

Matcher<int> internal::Error(int error) {
  const auto ending = [](int code) {
    return code == 0 ? "succeeded" : "failed with " + ErrorName(code);
  };
  // Entries hold the positive code, but the sign is easily mistaken.
  error = std::abs(error);
  return Describe<int>(ending(error), [=](int actual) {
    return Unless(actual == error, "which " + ending(actual));
  });
}

Matcher<const Completion&> HasSource(const Matcher<fi_addr_t>& source) {
  return testing::Field("source", &Completion::source, source);
}

Matcher<const Completion&> HasBytes(const Matcher<const std::string&>& bytes) {
  return testing::Field("bytes", &Completion::bytes, bytes);
}

Matcher<ssize_t> Returned(ssize_t result) {
  return Describe<ssize_t>(
      "is " + profile::ReturnText(result), [=](ssize_t actual) {
        return Unless(
            actual == result,
            actual < 0 ? "which is " + profile::ReturnText(actual) : "");
      });
}

Matcher<const Finding&> IsFinding(const std::string& rule,
                                  const Matcher<const std::string&>& text) {
  return OfRule(std::nullopt, rule, text);
}

Matcher<const Finding&> IsError(const std::string& rule,
                                const Matcher<const std::string&>& text) {
  return OfRule(Severity::kError, rule, text);
}

Matcher<const Finding&> IsWarning(const std::string& rule,
                                  const Matcher<const std::string&>& text) {
  return OfRule(Severity::kWarning, rule, text);
}

}  // namespace fisim

void PrintTo(const fi_cq_entry& entry, std::ostream* out) {
  fisim::PrintEntry(entry, *out);
}
void PrintTo(const fi_cq_msg_entry& entry, std::ostream* out) {
  fisim::PrintEntry(entry, *out);
}
void PrintTo(const fi_cq_data_entry& entry, std::ostream* out) {
  fisim::PrintEntry(entry, *out);
}
void PrintTo(const fi_cq_tagged_entry& entry, std::ostream* out) {
  fisim::PrintEntry(entry, *out);
}
void PrintTo(const fi_cq_err_entry& entry, std::ostream* out) {
  fisim::PrintEntry(entry, *out);
}
void PrintTo(const fi_eq_err_entry& entry, std::ostream* out) {
  fisim::PrintEntry(entry, *out);
}
